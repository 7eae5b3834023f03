#include "cpu/grid.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>

#include "cpu/workers.h"
#include "kernlet/base/hooks.h"

namespace kernlet::detail {
namespace {

using Clock = std::chrono::steady_clock;

// A worker takes more blocks at a time while they are quick.
constexpr std::chrono::milliseconds kShareTime(2);
constexpr std::uint64_t kMostThreadsInShare = 65536;
constexpr std::chrono::milliseconds kInterruptPeriod(50);

}  // namespace

void run_grid(const KernletEntry& entry, KernletLaunch launch, bool waits,
              const GridOptions& options) {
  // With the stacks that workers keep, this stays well under Linux's limit on mappings.
  constexpr std::uint64_t kMostStacks = 16384;
  BlockRunner::connect(launch);
  const std::uint64_t blocks = std::uint64_t{launch.grid.x} * launch.grid.y * launch.grid.z;
  const std::uint64_t threads = std::uint64_t{launch.block.x} * launch.block.y * launch.block.z;
  Workers& workers = Workers::get();
  const std::uint64_t most =
      std::min({blocks, std::uint64_t{options.is_serial ? 1 : workers.count()},
                waits ? kMostStacks / threads : blocks});
  // Blocks are handed out in order, so one that waits for an earlier one's result gets it. For the
  // same reason a worker finishes the blocks that it has taken, even after an interrupt.
  const std::uint64_t largest_share =
      std::clamp<std::uint64_t>(blocks / (16 * most), 1, kMostThreadsInShare / threads);
  const std::thread::id caller = std::this_thread::get_id();

  std::atomic<std::uint64_t> next = 0;
  std::atomic_flag failed;
  std::mutex failure_mutex;  // Guards the next two.
  std::exception_ptr failure;
  std::uint64_t failed_share = 0;
  workers.run(most, [&](BlockRunner& runner) {
    std::uint64_t first = 0;
    try {
      const auto observer = options.make_observer ? options.make_observer() : nullptr;
      Clock::time_point start = Clock::now();
      Clock::time_point checked = start;
      for (std::uint64_t share = 1; !failed.test();) {
        first = next.fetch_add(share);
        if (first >= blocks) break;
        runner.run(entry, launch, waits, first, std::min(first + share, blocks), observer.get());
        const Clock::time_point end = Clock::now();
        share =
            end - std::exchange(start, end) < kShareTime ? std::min(4 * share, largest_share) : 1;
        if (end - checked < kInterruptPeriod || std::this_thread::get_id() != caller) continue;
        check_interrupt();
        checked = end;
      }
    } catch (const BlockAbandoned&) {
      return;
    } catch (const std::exception&) {
      const std::scoped_lock lock(failure_mutex);
      if (failed.test_and_set() && failed_share < first) return;
      failure = std::current_exception();
      failed_share = first;
    }
  });
  std::fflush(stdout);
  if (failure) std::rethrow_exception(failure);
}

}  // namespace kernlet::detail
