#pragma once

#include <array>
#include <atomic>
#include <span>
#include <vector>

#include "check/cpu/access_record.h"

namespace kernlet::detail {

/// Which earlier accesses happen before those that a block's running thread makes.
///
/// Each warp has a clock, which goes on whenever some of its lanes meet. An access with a time
/// below a meeting's came before that meeting. With atomics it is coarser, and errs towards order.
/// Once a block has made a fence, a thread's atomic releases its own accesses to the block, and all
/// the block's to other blocks. A block that has made an atomic read has acquired all that is
/// released.
class Ordering {
 public:
  /// `released` has a time for each block, and all workers share it.
  Ordering(unsigned threads, std::span<std::atomic<std::uint16_t>> released)
      : threads_(threads), released_(released), lane_times_(threads), thread_releases_(threads) {}

  void begin_block(std::uint64_t number);
  void lanes_met(unsigned warp, unsigned lanes);
  void block_met();
  void fence() { has_fenced_ = true; }
  void acquire() { has_acquired_ = true; }
  void release(unsigned thread);

  /// Whether a block met so often that its clock stopped. Its later races are missed.
  bool has_run_out() const { return has_run_out_; }

  /// For an access that the thread makes now.
  AccessRecord stamp(unsigned thread, unsigned site, unsigned bytes, bool is_atomic) {
    Warp& warp = warps_[thread / 32];
    warp.has_accessed = true;
    return {.bytes = bytes,
            .is_atomic = is_atomic,
            .site = site,
            .thread = thread,
            .time = warp.now,
            .block = block_};
  }

  bool is_this_blocks(AccessRecord record) const { return record.block == block_; }

  bool happens_before(AccessRecord earlier, unsigned thread) const {
    const auto precedes = [&](unsigned time) {
      return earlier.time < time || time == AccessRecord::kLastTime;
    };
    if (is_this_blocks(earlier)) {
      if (earlier.thread == thread || precedes(barrier_time_)) return true;
      const Warp& warp = warps_[thread / 32];
      if (earlier.thread / 32 == thread / 32 &&
          (precedes(warp.met) ||
           (warp.has_lane_times && precedes(lane_times_[thread][earlier.thread % 32]))))
        return true;
      return has_acquired_ && (precedes(thread_releases_[earlier.thread]) ||
                               precedes(warps_[earlier.thread / 32].released));
    }
    return has_acquired_ && precedes(released_[earlier.block]);
  }

 private:
  struct Warp {
    std::uint16_t now = 0;
    /// When all its lanes last met.
    std::uint16_t met = 0;
    /// When they had last met, at its latest release.
    std::uint16_t released = 0;
    /// Since the clock last went on. If not, it need not.
    bool has_accessed = false;
    bool has_lane_times = false;
  };

  void tick(Warp& warp);
  std::uint16_t tick_all();

  unsigned threads_;
  std::span<std::atomic<std::uint16_t>> released_;
  std::uint32_t block_ = 0;
  std::uint16_t barrier_time_ = 0;
  bool has_fenced_ = false;
  bool has_acquired_ = false;
  bool has_run_out_ = false;
  std::array<Warp, 32> warps_{};
  /// A vector clock for each thread, over its warp's lanes. Only meetings of some lanes need it.
  std::vector<std::array<std::uint16_t, 32>> lane_times_;
  std::vector<std::uint16_t> thread_releases_;
};

}  // namespace kernlet::detail
