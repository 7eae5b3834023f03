#include "cpu/grid.h"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <exception>

#include "cpu/workers.h"

namespace kernlet::detail {

void run_grid(const KernletEntry& entry, KernletLaunch launch, bool waits) {
  // With the stacks that workers keep, this stays well under Linux's limit on mappings.
  constexpr std::uint64_t kMostStacks = 16384;
  BlockRunner::connect(launch);
  const std::uint64_t blocks = std::uint64_t{launch.grid.x} * launch.grid.y * launch.grid.z;
  const std::uint64_t threads = std::uint64_t{launch.block.x} * launch.block.y * launch.block.z;
  Workers& workers = Workers::get();
  const std::uint64_t most =
      std::min({blocks, std::uint64_t{workers.count()}, waits ? kMostStacks / threads : blocks});
  // Blocks are handed out in order, so one that waits for an earlier one's result gets it.
  const std::uint64_t share = std::clamp<std::uint64_t>(blocks / (16 * most), 1, 1024);

  std::atomic<std::uint64_t> next = 0;
  std::atomic_flag failed;
  std::exception_ptr failure;
  workers.run(most, [&](BlockRunner& runner) {
    try {
      for (std::uint64_t first = next.fetch_add(share); first < blocks && !failed.test();
           first = next.fetch_add(share)) {
        runner.run(entry, launch, waits, first, std::min(first + share, blocks));
      }
    } catch (const std::exception&) {
      if (!failed.test_and_set()) failure = std::current_exception();
    }
  });
  std::fflush(stdout);
  if (failure) std::rethrow_exception(failure);
}

}  // namespace kernlet::detail
