#pragma once

#include "gemm/plan/tiling.h"
#include "gemm/problem/keys.h"
#include "kernlet/gemm/scheduler/abi.h"
#include "launch/launch_context.h"

// The second kernel of a plan that cuts tiles into slices of K. It adds up their partial sums, and
// applies the epilogue.
namespace kernlet::detail {

/// For a problem as the caller gave it. It does not depend on the tile.
Kernel fixup_kernel(const gemm::Epilogue& epilogue, const GemmTypes& types);

/// One plan's launch of it. Problems are as the caller gave them, and never swapped.
class Fixup {
 public:
  /// `schedule` says in which order the first kernel stores its tiles. For a plan with no slices,
  /// `kernel` is null and this does nothing.
  Fixup(const Kernel* kernel, const Tiling& tiling, const KernletTileSchedule& schedule)
      : kernel_(kernel), tiling_(tiling), schedule_(schedule) {}

  /// Where the first kernel is to store its partial sums, or null.
  std::shared_ptr<void> workspace(const LaunchContext& context) const;
  void launch(const void* partials, const GemmProblem& problem, const LaunchContext& context) const;

 private:
  const Kernel* kernel_;
  Tiling tiling_;
  KernletTileSchedule schedule_;
};

}  // namespace kernlet::detail
