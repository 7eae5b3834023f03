#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "kernlet/launch/argument.h"

namespace kernlet {

namespace detail {
struct PlaceholderState;
}

/// Stands for an argument while a sequence's function is traced. Pass it to launches and GEMMs.
/// It knows an array's layout, and nothing of its address or of a live number's value.
class Placeholder {
 public:
  /// Internal.
  explicit Placeholder(std::shared_ptr<const detail::PlaceholderState> state)
      : state_(std::move(state)) {}

  operator Argument() const;

  bool is_array() const;
  bool is_null() const;
  /// Of a static number. A live one throws ArgumentTypeError.
  Scalar value() const;

  // The rest is for arrays, and throws ArgumentTypeError for anything else.
  DType dtype() const;
  std::uint32_t item_size() const;
  Device device() const;
  std::int64_t count() const;
  std::span<const std::int64_t> shape() const;
  std::span<const std::int64_t> byte_strides() const;

  /// With the last two axes changed round.
  Placeholder transposed() const;
  /// One place along the first axis, which it drops.
  Placeholder operator[](std::int64_t index) const;
  /// The places from `start` up to `stop` along one axis.
  Placeholder slice(int axis, std::int64_t start, std::int64_t stop) const;
  /// Any other view. It must stay within the argument's memory.
  Placeholder view(std::int64_t byte_offset, Extents shape, Extents byte_strides) const;
  /// As a Pointer to it.
  Placeholder unchecked() const;

  // Each of these is a step of the sequence, as a launch is.
  void zero() const;
  /// With a number, which may be a placeholder.
  void fill(const Argument& value) const;
  /// The source is broadcast, and converted between real dtypes other than FP8.
  void copy_from(const Argument& source) const;

 private:
  const ArrayView& layout() const;

  std::shared_ptr<const detail::PlaceholderState> state_;
};

}  // namespace kernlet
