#pragma once

#include <vector>

#include "gemm/plan/plan.h"
#include "kernlet/gemm/gemm.h"

// Which of CUTLASS's kernels suit a problem.
namespace kernlet::detail {

KernelFamily cutlass_family(const GemmProblem& problem, const gemm::Options& options,
                            const GpuInfo& gpu);

/// For a problem whose layouts the family takes.
std::vector<GemmPlan> cutlass_plans(KernelFamily family, const GemmProblem& problem,
                                    const GpuInfo& gpu);

}  // namespace kernlet::detail
