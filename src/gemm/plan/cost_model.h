#pragma once

#include "gemm/plan/cost_constants.h"
#include "gemm/plan/tiling.h"

namespace kernlet::detail {

/// Roughly how many clocks a warp-specialised kernel takes on a Hopper GPU. It is meant to rank
/// tilings. `problem` is oriented for the tile.
double estimate_clocks(const Tiling& tiling, const GemmProblem& problem, const GpuInfo& gpu,
                       const CostConstants& constants = {});

}  // namespace kernlet::detail
