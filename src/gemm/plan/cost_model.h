#pragma once

#include "gemm/plan/cost_constants.h"
#include "gemm/plan/plan.h"

namespace kernlet::detail {

/// What an earlier kernel leaves of its result in L2.
inline constexpr double kCachedBytes = 30e6;

/// Roughly how many clocks a warp-specialised kernel takes on a Hopper GPU, between two ordinary
/// kernels and with its weights in DRAM. It is meant to rank plans. `problem` is oriented for the
/// plan's tile.
double estimate_clocks(const GemmPlan& plan, const GemmProblem& problem, const GpuInfo& gpu,
                       const CostConstants& constants);

}  // namespace kernlet::detail
