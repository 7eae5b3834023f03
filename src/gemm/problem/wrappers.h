#pragma once

#include <optional>

#include "gemm/problem/problem.h"
#include "kernlet/gemm/quantized.h"

// A Grouped or a Quantized travels as a tuple whose first item says what it is. So sequences,
// placement and streams see its arrays as they see any others.
namespace kernlet::detail {

bool is_grouped(const Argument& argument);
bool is_quantized(const Argument& argument);

/// A call's matrix or output, taken out of any Grouped and Quantized, whose parts are checked.
class Unwrapped {
 public:
  explicit Unwrapped(const NamedArgument& given);
  Unwrapped(const Unwrapped&) = delete;
  Unwrapped& operator=(const Unwrapped&) = delete;
  ~Unwrapped() = default;

  /// Those of a transposed Quantized are transposed, and so are its scales. Packed ones have the
  /// matrix's shape, and a stride of 0 along the packed axis.
  NamedArgument values() const { return {function_, name_, *values_}; }
  /// Of the first matrix. They have the axes of the values.
  std::optional<Scales> scales() const;
  /// The first matrix, from a tensor of values() that is dense along `axis`. A packed one has its
  /// own such axis.
  Matrix matrix(TensorArg tensor, int axis) const;
  /// Null unless it is quantised.
  const ArrayView* scales_array() const { return format ? &views_[1] : nullptr; }

  std::optional<gemm::Format> format;
  gemm::Encoding encoding;
  bool is_transposed = false;
  std::optional<KernletIndices> ends;
  KernletIndices gather{};

 private:
  void unwrap_groups(Arguments items);
  void unwrap_scales(Arguments items);
  void check_scales(const NamedArgument& named, std::span<const std::int64_t> shape) const;

  std::string_view function_, name_;
  const Argument* values_;
  ArrayView views_[2];
  Argument quantized_values_;
};

}  // namespace kernlet::detail
