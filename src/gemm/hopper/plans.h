#pragma once

#include <vector>

#include "gemm/plan/plan.h"

namespace kernlet::detail {

/// Every way that the Hopper kernel can run a problem whose layouts it takes, with their costs.
/// Those that need tuning are left out unless `for_tuning`.
std::vector<GemmPlan> hopper_plans(const GemmProblem& problem, const GpuInfo& gpu, bool for_tuning);

/// Whether a mainloop multiplies the problem's 8-bit matrices as they are.
bool hopper_reads_scales(const GemmProblem& problem);

/// Whether a mainloop decodes the problem's weights, which are then packed.
bool hopper_decodes(const GemmProblem& problem);

/// Whether some tile takes the problem's weights and quantised results together.
bool hopper_has_tile(const GemmProblem& problem);

}  // namespace kernlet::detail
