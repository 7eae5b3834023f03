#include "launch/stream_plan.h"

#include <algorithm>

#include "cuda/stream.h"

namespace kernlet::detail {
namespace {

Stream preferred_stream(Arguments arguments) {
  const ArrayView* best = nullptr;
  for_each_array(arguments, [&](std::size_t, const Argument& one) {
    const StreamRole role = one.array()->stream_role();
    const bool is_first = !best && role != StreamRole::None;
    if (is_first || (role == StreamRole::Current && best->stream_role() != role))
      best = one.array();
  });
  return best ? best->stream() : nullptr;
}

}  // namespace

StreamPlan::StreamPlan(const LaunchConfig& config, Arguments arguments)
    : stream_(config.stream ? *config.stream : preferred_stream(arguments)) {
  for_each_array(arguments, [&](std::size_t, const Argument& one) {
    const ArrayView* array = one.array();
    if (array->stream_role() == StreamRole::None) return;
    if (config.stream && array->stream_role() == StreamRole::Current) return;
    const auto same = [&](Stream other) { return same_stream(other, array->stream()); };
    if (!same(stream_) && std::ranges::none_of(others_, same)) others_.push_back(array->stream());
  });
  if (!others_.empty()) settle_capture(config.stream.has_value());
}

// An event cannot join a graph that is being captured to work outside it. If any of the streams is
// capturing, the launch belongs in the graph, and the streams that are not are left alone.
void StreamPlan::settle_capture(bool configured) {
  if (!is_capturing(stream_)) {
    const auto capturing = std::ranges::find_if(others_, is_capturing);
    if (capturing == others_.end()) return;
    if (!configured) std::swap(stream_, *capturing);
  }
  std::erase_if(others_, [](Stream other) { return !is_capturing(other); });
}

void StreamPlan::order(bool before) const {
  for (Stream other : others_) order_streams(before ? other : stream_, before ? stream_ : other);
}

}  // namespace kernlet::detail
