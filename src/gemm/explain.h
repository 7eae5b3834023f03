#pragma once

#include "gemm/runner.h"

namespace kernlet::detail {

/// As Gemm::plan.
gemm::Plan explain_gemm(GemmRunner& runner, const GemmProblem& problem,
                        const gemm::Options& options, const GpuInfo& gpu);

}  // namespace kernlet::detail
