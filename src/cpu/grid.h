#pragma once

#include <functional>
#include <memory>

#include "cpu/block_observer.h"

namespace kernlet::detail {

struct GridOptions {
  bool is_serial = false;
  /// It is called on each worker.
  std::function<std::unique_ptr<BlockObserver>()> make_observer{};
};

/// Runs every block, on all cores, and returns when they are done. `waits` says whether the kernel
/// has barriers or warp functions. Throws KernelError, without the kernel's name, or what
/// the interrupt check throws between blocks. Of several errors it throws the earliest block's.
void run_grid(const KernletEntry& entry, KernletLaunch launch, bool waits,
              const GridOptions& options = {});

}  // namespace kernlet::detail
