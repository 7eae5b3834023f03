#pragma once

#include <cstdint>

#include "kernlet/base/array_view.h"

namespace kernlet::detail {

/// Addresses from `begin` up to `end`.
struct ByteRange {
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;

  std::size_t size() const { return end - begin; }
  bool empty() const { return begin == end; }
  bool contains(const ByteRange& part) const { return begin <= part.begin && part.end <= end; }
};

/// From an array's lowest byte to just past its highest, with any gaps.
inline ByteRange byte_range(const ArrayView& array) {
  const auto start = reinterpret_cast<std::uintptr_t>(array.data());
  if (array.contiguous()) return {start, start + array.count() * array.item_size()};
  ByteRange range{start, start + array.item_size()};
  for (std::size_t axis = 0; axis < array.shape().size(); ++axis) {
    const std::int64_t span = (array.shape()[axis] - 1) * array.byte_strides()[axis];
    (span < 0 ? range.begin : range.end) += span;
  }
  return range;
}

}  // namespace kernlet::detail
