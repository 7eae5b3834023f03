#pragma once

#include <vector>

#include "gemm/plan/plan.h"

namespace kernlet::detail {

/// Every way that the Ampere kernel can run a problem whose layouts it takes, with their costs.
std::vector<GemmPlan> ampere_plans(const GemmProblem& problem, const GpuInfo& gpu);

/// Whether some tile takes the problem's strides, groups, weights and quantised results together.
bool ampere_has_tile(const GemmProblem& problem);

int ampere_stage_bytes(const TileConfig& tile, const GemmProblem& problem);

}  // namespace kernlet::detail
