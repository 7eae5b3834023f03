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

/// Says which argument of which call an error is about.
struct Subject {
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

/// Of an array of numbers with up to three axes, which are taken as the last ones. Axes of size 1
/// get stride 0.
TensorArg to_tensor(const Subject& subject);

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

/// For a tensor that is dense along `axis`: gives axes of size 1 the strides that would go with
/// that.
inline void settle_strides(TensorArg& tensor, int axis) {
  const int other = kRow + kColumn - axis;
  tensor.strides[axis] = 1;
  if (tensor.sizes[other] == 1) tensor.strides[other] = (tensor.sizes[axis] + 15) / 16 * 16;
}

inline TensorArg transposed(TensorArg tensor) {
  std::swap(tensor.sizes[kRow], tensor.sizes[kColumn]);
  std::swap(tensor.strides[kRow], tensor.strides[kColumn]);
  return tensor;
}

/// Whether two items of the tensor are in the same place.
bool overlaps_itself(const TensorArg& tensor);
/// False only if they surely share no byte.
bool may_overlap(const TensorArg& first, const TensorArg& second);

}  // namespace kernlet::detail
