#pragma once

#include <vector>

#include "gemm/plan/plan.h"

namespace kernlet::detail {

/// Every way that the Hopper kernel can run a problem whose layouts it takes, with their costs.
/// Those that need tuning are left out unless `for_tuning`.
std::vector<GemmPlan> hopper_plans(const GemmProblem& problem, const GpuInfo& gpu, bool for_tuning);

/// Whether some tile takes the problem's weights and quantised results together.
bool hopper_has_tile(const GemmProblem& problem);

}  // namespace kernlet::detail
