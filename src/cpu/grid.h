#pragma once

#include "kernlet/detail/host_abi.h"

namespace kernlet::detail {

/// Runs every block, on all cores, and returns when they are done. `waits` says whether the kernel
/// has barriers or warp functions. Throws KernelError, without the kernel's name, or what
/// the interrupt check throws between blocks.
void run_grid(const KernletEntry& entry, KernletLaunch launch, bool waits);

}  // namespace kernlet::detail
