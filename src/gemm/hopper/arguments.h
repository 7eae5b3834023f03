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
  /// Most kernels take only the start of this.
  KernletHopperMaps<2, true> all{};
  LaunchConfig config;

 private:
  /// Calls `visit(bit, map, tensor)` for each output that has room for a map.
  template <class Visit>
  void for_each_output_map(const GemmProblem& problem, const Visit& visit);
};

}  // namespace kernlet::detail
