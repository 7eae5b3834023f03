#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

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

/// Of an array of up to three axes, which are taken as the last ones. Axes of size 1 get stride 0.
TensorArg to_tensor(const Subject& subject);

/// Whether the items along `axis`, kRow or kColumn, are next to one another, in runs that follow
/// without overlapping.
bool is_dense_along(const TensorArg& tensor, int axis);
/// For a tensor that is dense along `axis`: gives axes of size 1 the strides that would go with
/// that.
void settle_strides(TensorArg& tensor, int axis);

TensorArg transposed(TensorArg tensor);
bool is_empty(const TensorArg& tensor);

/// Whether two items of the tensor are in the same place.
bool overlaps_itself(const TensorArg& tensor);
/// False only if they surely share no byte.
bool may_overlap(const TensorArg& first, const TensorArg& second);

}  // namespace kernlet::detail
