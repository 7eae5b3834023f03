#include "sequence/followed_arrays.h"

#include <algorithm>

#include "launch/argument_keys.h"

namespace kernlet::detail {

FollowedArrays::FollowedArrays(Recording& recording, Arguments followed, Arguments captured)
    : ranges_(followed.size()), pinned_(followed.size()), is_launched_on_(followed.size()) {
  for (std::size_t i = 0; i < followed.size(); ++i) {
    if (followed[i].array()) ranges_[i] = byte_range(*followed[i].array());
    if (!ranges_[i].empty()) entries_.push_back({ranges_[i], i});
  }
  std::ranges::sort(entries_, {}, [](const Entry& entry) { return entry.range.begin; });
  for (std::size_t i = 1; i < entries_.size(); ++i) {
    const Entry& before = entries_[i - 1];
    if (entries_[i].range.begin >= before.range.end) continue;
    pinned_[before.followed] = pinned_[entries_[i].followed] = true;
    entries_[i].range.end = std::max(entries_[i].range.end, before.range.end);
  }
  for (const Argument& other : captured) {
    if (other.array()) pin_overlapping(byte_range(*other.array()));
  }
  for (const std::uintptr_t word : recording.constant_words) pin_overlapping({word, word + 1});

  for (ClosedOver& array : recording.closed_over) {
    std::optional<Source>& source = sources_.emplace_back();
    if (const std::optional<std::size_t> holder = holder_of(array.view)) {
      source = {*holder, static_cast<char*>(array.view.data()) -
                             static_cast<char*>(followed[*holder].array()->data())};
      is_launched_on_[*holder] = true;
      array.owner.reset();
    } else {
      pin_overlapping(byte_range(array.view));
    }
  }
  places_ = pinned_places(followed);
}

std::optional<std::size_t> FollowedArrays::holder_of(const ArrayView& array) const {
  const ByteRange range = byte_range(array);
  auto entry = std::ranges::upper_bound(entries_, range.begin, {},
                                        [](const Entry& other) { return other.range.begin; });
  while (!range.empty() && entry != entries_.begin()) {
    --entry;
    if (entry->range.end < range.end) break;
    if (ranges_[entry->followed].contains(range)) return entry->followed;
  }
  return std::nullopt;
}

void FollowedArrays::pin_overlapping(const ByteRange& range) {
  auto entry = std::ranges::upper_bound(entries_, range.begin, {},
                                        [](const Entry& other) { return other.range.end; });
  for (; !range.empty() && entry != entries_.end() && entry->range.begin < range.end; ++entry)
    pinned_[entry->followed] = true;
}

std::string FollowedArrays::pinned_places(Arguments followed) const {
  // An array that no launch used was read in some other way. A small one on the host is likely to
  // hold numbers that the function looked up.
  constexpr std::size_t kMostComparedBytes = 4096;
  std::string places;
  for (std::size_t i = 0; i < followed.size(); ++i) {
    const ArrayView* array = followed[i].array();
    if (!array || (is_launched_on_[i] && !pinned_[i])) continue;
    append_bytes(places, reinterpret_cast<std::uintptr_t>(array->data()));
    const ByteRange range = byte_range(*array);
    if (!is_launched_on_[i] && !pinned_[i] && array->device().is_host() &&
        range.end - range.begin <= kMostComparedBytes)
      places.append(reinterpret_cast<const char*>(range.begin), range.end - range.begin);
  }
  return places;
}

}  // namespace kernlet::detail
