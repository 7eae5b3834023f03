#pragma once

#include <cstdint>
#include <exception>

#include "base/text.h"
#include "kernlet/detail/host_abi.h"

namespace kernlet::detail {

/// Ends a block that may be waiting for one which has failed. That one's error is the launch's.
struct BlockAbandoned : std::exception {};

/// Hears how one worker runs its blocks. What it throws ends the launch.
class BlockObserver {
 public:
  BlockObserver() = default;
  virtual ~BlockObserver() = default;
  BlockObserver(const BlockObserver&) = delete;
  BlockObserver& operator=(const BlockObserver&) = delete;

  virtual void begin_block(std::uint64_t number) = 0;
  /// A thread starts or goes on. A kernel that runs as plain loops tells this through its hooks.
  virtual void run_thread(unsigned rank) = 0;
  /// That thread waits, or has returned.
  virtual void stop_thread() = 0;
  /// Lanes have met in a warp function.
  virtual void lanes_met(unsigned warp, unsigned lanes) = 0;
  /// All the block's threads have reached a barrier, or their end.
  virtual void block_met() = 0;
};

/// The index of the n-th in a grid or block, counting x first.
inline KernletIndex nth(std::uint64_t n, KernletIndex size) {
  return {static_cast<unsigned>(n % size.x), static_cast<unsigned>(n / size.x % size.y),
          static_cast<unsigned>(n / size.x / size.y)};
}

inline std::string triple(KernletIndex index) {
  return cat('(', index.x, ", ", index.y, ", ", index.z, ')');
}

}  // namespace kernlet::detail
