#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "base/byte_range.h"
#include "kernlet/launch/argument.h"

// For running a call on copies of its arrays.
namespace kernlet::detail {

struct ArrayUse {
  const Argument* argument;
  std::size_t position;
  /// Its index in the list at that position, if it is in one.
  std::optional<std::size_t> item;
  bool is_written;

  const ArrayView& view() const { return *argument->array(); }
};

/// Arrays whose spans of memory overlap. They move together, so that they still share it.
struct ArrayGroup {
  ByteRange range;
  std::vector<ArrayUse> arrays;
  bool is_written;
};

/// In the order of their addresses. The arrays of Pointers count only if asked.
std::vector<ArrayGroup> group_arrays(Arguments arguments, WrittenArguments written,
                                     bool with_pointers);

/// A call's arguments, with each group's arrays at another address.
class MovedArguments {
 public:
  /// `starts` has the new beginning of each group's range.
  MovedArguments(Arguments arguments, std::span<const ArrayGroup> groups,
                 std::span<const std::uintptr_t> starts);

  std::span<Argument> get() { return arguments_; }

 private:
  std::vector<Argument> arguments_;
  std::vector<std::vector<Argument>> items_;
  std::deque<ArrayView> views_;
};

/// Calls `visit(offset, bytes)` for each run of an array's items, with offsets from its data.
template <class Visit>
void for_each_run(const ArrayView& array, const Visit& visit, std::size_t axis = 0,
                  std::int64_t offset = 0) {
  if (array.contiguous()) {
    if (array.count() > 0) visit(0, array.count() * array.item_size());
  } else if (axis == array.shape().size()) {
    visit(offset, array.item_size());
  } else if (axis + 1 == array.shape().size() && array.byte_strides()[axis] == array.item_size()) {
    visit(offset, array.shape()[axis] * array.item_size());
  } else {
    const std::int64_t stride = array.byte_strides()[axis];
    for (std::int64_t i = 0; i < (stride == 0 ? 1 : array.shape()[axis]); ++i)
      for_each_run(array, visit, axis + 1, offset + i * stride);
  }
}

}  // namespace kernlet::detail
