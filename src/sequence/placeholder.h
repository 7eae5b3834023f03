#pragma once

#include <optional>

#include "kernlet/launch/placeholder.h"

namespace kernlet::detail {

/// To all but its tracer a placeholder is a refused object, so each wrong use is explained.
struct PlaceholderState : Refusal, std::enable_shared_from_this<PlaceholderState> {
  std::uint64_t tracer = 0;
  /// Its place among the trace's inputs: the arguments, then the arrays that were closed over.
  std::size_t input = 0;
  /// In its place: what an outer function gave, which lives as long as the inner call.
  const Argument* given = nullptr;
  bool is_null = false;
  std::optional<Scalar> static_value{};

  /// Of an array: the input as it was in the traced call, and the part of it that this is.
  std::optional<ArrayView> whole{};
  std::optional<ArrayView> part{};
  bool unchecked = false;

  const ArrayView* layout() const { return part ? &*part : whole ? &*whole : nullptr; }
};

/// Null for any other argument.
inline const PlaceholderState* placeholder_in(const Argument& argument) {
  return argument.kind() == Argument::Kind::Refused && argument.refusal().is_placeholder
             ? static_cast<const PlaceholderState*>(&argument.refusal())
             : nullptr;
}

}  // namespace kernlet::detail
