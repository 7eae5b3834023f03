#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "kernlet/gemm/abi.h"
#include "kernlet/launch/argument.h"

// Arrays as TensorArgs, and their layouts.
namespace kernlet::detail {

inline constexpr int kBatch = 0;
inline constexpr int kRow = 1;
inline constexpr int kColumn = 2;

inline DType dtype_of(const TensorArg& tensor) { return static_cast<DType>(tensor.dtype); }

inline constexpr std::string_view kGemmDtypes =
    "float16, bfloat16, float32, float8_e4m3fn or float8_e5m2";
inline bool is_gemm_dtype(DType dtype) { return is_real_float(dtype) && dtype != DType::Float64; }

/// An argument, with the names that its errors need.
struct NamedArgument {
  std::string_view function;
  std::string_view name;
  const Argument& argument;

  /// "matmul, a: expected <expected>, got <the argument>.\n<remedy>"
  [[noreturn, gnu::cold]] void refuse_type(std::string_view expected,
                                           std::string_view remedy) const;
  [[noreturn, gnu::cold]] void refuse_value(std::string_view expected,
                                            std::string_view remedy) const;
  const ArrayView& array() const;
};

/// Which of a matrix's axes an array's last axes are. A vector lacks one of them.
struct MatrixAxes {
  int count() const { return int{rows} + int{columns}; }

  bool rows = true;
  bool columns = true;
};

/// The first matrix of an array of numbers. Axes that it lacks get size 1, and those of size 1 get
/// stride 0.
TensorArg to_tensor(const NamedArgument& named, MatrixAxes axes = {});

/// For an array of three axes: makes `tensor` all of its matrices.
inline void take_batch_axis(TensorArg& tensor, const ArrayView& array) {
  tensor.sizes[kBatch] = array.shape()[0];
  tensor.strides[kBatch] = array.shape()[0] > 1 ? array.byte_strides()[0] / array.item_size() : 0;
}

/// With no gaps, and no memory yet.
inline TensorArg row_major(std::int64_t batch, std::int64_t rows, std::int64_t columns,
                           DType dtype) {
  return {nullptr,
          {batch, rows, columns},
          {batch == 1 ? 0 : rows * columns, columns, 1},
          static_cast<unsigned char>(dtype),
          0};
}

inline bool is_empty(const TensorArg& tensor) {
  return tensor.sizes[kBatch] == 0 || tensor.sizes[kRow] == 0 || tensor.sizes[kColumn] == 0;
}

/// Whether the items along `axis`, kRow or kColumn, are next to one another, in runs that follow
/// without overlapping.
inline bool is_dense_along(const TensorArg& tensor, int axis) {
  const int other = kRow + kColumn - axis;
  return ((tensor.sizes[axis] == 1 || tensor.strides[axis] == 1) &&
          (tensor.sizes[other] == 1 || tensor.strides[other] >= tensor.sizes[axis])) ||
         is_empty(tensor);
}

/// The axis that it is dense along, with `preferred` if both will do. It refuses any other layout.
int dense_axis(const NamedArgument& named, const TensorArg& tensor, int preferred);

/// An axis of size 1 may have any stride. This gives it one that TMA accepts for a tensor that is
/// dense along `axis`.
inline void normalize_strides(TensorArg& tensor, int axis) {
  const int other = kRow + kColumn - axis;
  tensor.strides[axis] = 1;
  if (tensor.sizes[other] == 1) tensor.strides[other] = (tensor.sizes[axis] + 15) / 16 * 16;
}

inline TensorArg transposed(TensorArg tensor) {
  std::swap(tensor.sizes[kRow], tensor.sizes[kColumn]);
  std::swap(tensor.strides[kRow], tensor.strides[kColumn]);
  return tensor;
}

/// The largest power of two, up to 16, that divides the address, the outer strides and the length
/// in bytes of a tensor that is dense along `axis`. It is 0 if a stride is negative.
inline int alignment_of(const TensorArg& tensor, int axis) {
  const std::int64_t items =
      tensor.sizes[axis] | tensor.strides[kBatch] | tensor.strides[kRow + kColumn - axis];
  const std::int64_t bytes =
      reinterpret_cast<std::int64_t>(tensor.data) | items * size_of(dtype_of(tensor)) | 16;
  return items < 0 ? 0 : static_cast<int>(bytes & -bytes);
}

}  // namespace kernlet::detail
