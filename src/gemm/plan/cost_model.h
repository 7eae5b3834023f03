#pragma once

#include "gemm/plan/cost_constants.h"
#include "gemm/plan/plan.h"

namespace kernlet::detail {

/// Roughly how many clocks a warp-specialised kernel takes on a Hopper GPU, between two ordinary
/// kernels and with its weights in DRAM. It is meant to rank plans. `problem` is oriented for the
/// plan's tile.
double estimate_clocks(const GemmPlan& plan, const GemmProblem& problem, const GpuInfo& gpu,
                       const CostConstants& constants);

}  // namespace kernlet::detail
