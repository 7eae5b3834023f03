#pragma once

#include "gemm/hopper/plan.h"

// A model of an H100. It takes problems that are oriented for the plan.
namespace kernlet::detail {

/// How many times the plan's blocks fill the GPU.
std::int64_t waves_of(const HopperPlan& plan, const Problem& problem);

/// In clocks, roughly.
double cost_of(const HopperPlan& plan, const Problem& problem, double clocks_per_item);

}  // namespace kernlet::detail
