#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/byte_range.h"
#include "sequence/tracer.h"

namespace kernlet::detail {

/// The arrays that a traced function found on an object, in whose places a later call may find
/// others of the same layouts.
///
/// The function got the real arrays, so their addresses are all that tells what it did with them. A
/// closed-over array that lies inside one is a view of it, and moves with it. An array whose use
/// cannot be told that way is pinned: the trace fits only while that array has the same address.
class FollowedArrays {
 public:
  /// The function could also reach the arrays in `captured` by other names. Closed-over arrays that
  /// turn out to be views lose their owners, so that the trace keeps no replaced array alive.
  FollowedArrays(Recording& recording, Arguments followed, Arguments captured);

  /// Whether the pinned ones among a call's arrays are as they were.
  bool fits(Arguments followed) const { return pinned_places(followed) == places_; }

  /// Which of them holds the whole of an array, if any does.
  std::optional<std::size_t> holder_of(const ArrayView& array) const;

  struct Source {
    std::size_t followed;
    std::int64_t byte_offset;
  };
  /// For each closed-over array; nothing if it is no view of one of these.
  const std::vector<std::optional<Source>>& sources() const { return sources_; }

 private:
  struct Entry {
    ByteRange range;
    std::size_t followed;
  };

  void pin_overlapping(const ByteRange& range);
  std::string pinned_places(Arguments followed) const;

  /// By their first bytes. Each range is stretched to the end of those before it.
  std::vector<Entry> entries_;
  std::vector<ByteRange> ranges_;
  std::vector<bool> pinned_;
  std::vector<bool> is_launched_on_;
  std::vector<std::optional<Source>> sources_;
  std::string places_;
};

}  // namespace kernlet::detail
