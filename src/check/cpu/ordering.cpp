#include "check/cpu/ordering.h"

#include <algorithm>
#include <utility>

namespace kernlet::detail {

void Ordering::begin_block(std::uint64_t number) {
  block_ = number % (1 << AccessRecord::kBlockBits);
  barrier_time_ = 0;
  if (has_fenced_) std::ranges::fill(thread_releases_, 0);
  has_fenced_ = has_acquired_ = false;
  warps_.fill({});
}

void Ordering::tick(Warp& warp) {
  if (!std::exchange(warp.has_accessed, false)) return;
  has_run_out_ |= warp.now == AccessRecord::kLastTime;
  warp.now += static_cast<int>(warp.now < AccessRecord::kLastTime);
}

std::uint16_t Ordering::tick_all() {
  const std::span<Warp> warps(warps_.data(), (threads_ + 31) / 32);
  for (Warp& warp : warps) tick(warp);
  const std::uint16_t latest = std::ranges::max(warps, {}, &Warp::now).now;
  for (Warp& warp : warps) warp.now = latest;
  return latest;
}

void Ordering::lanes_met(unsigned index, unsigned lanes) {
  Warp& warp = warps_[index];
  tick(warp);
  const std::span clocks =
      std::span(lane_times_).subspan(32 * index, std::min(32U, threads_ - 32 * index));
  if (std::cmp_equal(std::popcount(lanes), clocks.size())) {
    warp.met = warp.now;
    return;
  }
  if (!std::exchange(warp.has_lane_times, true))
    std::ranges::fill(clocks, std::array<std::uint16_t, 32>{});
  std::array<std::uint16_t, 32> joined{};
  for (unsigned left = lanes; left != 0; left &= left - 1) {
    const int lane = std::countr_zero(left);
    for (int other = 0; other < 32; ++other)
      joined[other] = std::max(joined[other], clocks[lane][other]);
    joined[lane] = warp.now;
  }
  for (unsigned left = lanes; left != 0; left &= left - 1) clocks[std::countr_zero(left)] = joined;
}

void Ordering::block_met() { barrier_time_ = tick_all(); }

void Ordering::release(unsigned thread) {
  if (!has_fenced_) return;
  released_[block_] = thread_releases_[thread] = tick_all();
  Warp& warp = warps_[thread / 32];
  warp.released = warp.has_lane_times ? warp.now : warp.met;
}

}  // namespace kernlet::detail
