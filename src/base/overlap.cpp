#include "base/overlap.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "base/byte_range.h"
#include "base/inline_vector.h"

namespace kernlet::detail {
namespace {

struct Span {
  std::int64_t start;
  std::int64_t length;
};

/// The bytes that the axes with strides under `limit` reach.
inline Span span_of(const ArrayView& array, std::int64_t limit) {
  Span span{reinterpret_cast<std::int64_t>(array.data()), array.item_size()};
  for (int axis = 0; axis < array.rank(); ++axis) {
    const std::int64_t stride = array.byte_strides()[axis];
    if (array.shape()[axis] == 1 || std::abs(stride) >= limit) continue;
    const std::int64_t reach = (array.shape()[axis] - 1) * stride;
    span.start += std::min<std::int64_t>(reach, 0);
    span.length += std::abs(reach);
  }
  return span;
}

struct Step {
  std::int64_t bytes, count;
};

/// Of the axes that are longer than 1, with the shortest stride first.
InlineVector<Step, ArrayView::kMaxRank> steps_of(const ArrayView& array) {
  InlineVector<Step, ArrayView::kMaxRank> steps;
  for (int axis = 0; axis < array.rank(); ++axis) {
    if (array.shape()[axis] <= 1) continue;
    const Step step{std::abs(array.byte_strides()[axis]), array.shape()[axis]};
    const auto place = std::ranges::upper_bound(steps, step.bytes, {}, &Step::bytes);
    steps.push_back(step);
    std::rotate(place, steps.end() - 1, steps.end());
  }
  return steps;
}

}  // namespace

bool overlaps_itself(const ArrayView& array) {
  if (array.contiguous()) return false;
  std::int64_t reach = 0;
  for (const auto& [bytes, count] : steps_of(array)) {
    if (bytes <= reach) return true;
    reach += (count - 1) * bytes;
  }
  return false;
}

bool may_overlap(const ArrayView& first, const ArrayView& second) {
  if (first.count() == 0 || second.count() == 0) return false;
  const Span one = span_of(first, INT64_MAX);
  const Span two = span_of(second, INT64_MAX);
  if (one.start >= two.start + two.length || two.start >= one.start + one.length) return false;

  // Slices of one array can interleave. They are apart if they take different parts of a period
  // that all their larger strides are multiples of.
  for (const Step& limit : steps_of(first)) {
    std::int64_t period = 0;
    for (const ArrayView* array : {&first, &second}) {
      for (const Step& step : steps_of(*array)) {
        if (step.bytes >= limit.bytes) period = std::gcd(period, step.bytes);
      }
    }
    if (period == 0) continue;
    const Span a = span_of(first, limit.bytes);
    const Span b = span_of(second, limit.bytes);
    const std::int64_t gap = ((b.start - a.start) % period + period) % period;
    if (gap >= a.length && gap + b.length <= period) return false;
  }
  return true;
}

bool may_have_byte(const ArrayView& array, std::uintptr_t address) {
  const ByteRange range = byte_range(array);
  if (address < range.begin || address >= range.end) return false;
  if (array.contiguous()) return true;
  const auto steps = steps_of(array);
  auto rest = static_cast<std::int64_t>(address - range.begin);
  // From the longest stride. That finds the item unless the steps interleave.
  for (std::size_t i = steps.size(); i-- > 0;) {
    if (steps[i].bytes <= 0) break;
    if (span_of(array, steps[i].bytes).length > steps[i].bytes) return true;
    if (i > 0 && steps[i - 1].bytes == steps[i].bytes) return true;
    rest -= std::min(rest / steps[i].bytes, steps[i].count - 1) * steps[i].bytes;
  }
  return rest < array.item_size();
}

bool is_same_view(const ArrayView& first, const ArrayView& second) {
  if (first.data() != second.data() || first.item_size() != second.item_size() ||
      first.count() != second.count())
    return false;
  for (int i = first.rank() - 1, j = second.rank() - 1; i >= 0 && j >= 0; --i, --j) {
    if (first.shape()[i] != second.shape()[j] ||
        (first.shape()[i] > 1 && first.byte_strides()[i] != second.byte_strides()[j]))
      return false;
  }
  return true;
}

}  // namespace kernlet::detail
