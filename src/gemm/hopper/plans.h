#pragma once

#include <vector>

#include "gemm/plan/plan.h"

namespace kernlet::detail {

/// Every way that the Hopper kernel can run a problem whose layouts it takes, with their costs.
std::vector<GemmPlan> hopper_plans(const GemmProblem& problem, const GpuInfo& gpu);

}  // namespace kernlet::detail
