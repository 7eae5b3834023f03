#pragma once

#include "gemm/plan/tiling.h"
#include "kernlet/gemm/hopper/abi.h"
#include "kernlet/launch/launch_config.h"

namespace kernlet::detail {

/// The Hopper kernel's grid and first two parameters, worked out once for each PlanKey.
struct HopperArguments {
  /// For a problem that is oriented for the tile. It needs a current context.
  HopperArguments(const Tiling& tiling, const GemmProblem& problem, const GpuInfo& gpu);

  /// Points the tensor maps at the arrays of a problem as the caller gave it.
  void set_addresses(const GemmProblem& problem, bool swapped);

  KernletHopperParams params{};
  /// A kernel for one weight takes only the start of this.
  KernletHopperInputs<2> inputs{};
  LaunchConfig config;
};

}  // namespace kernlet::detail
