#pragma once

#include <vector>

#include "gemm/runner.h"

namespace kernlet::detail {

/// Times the likeliest plans on the problem's own inputs, and gives them fastest first. The runner
/// uses the winner from then on, and so does any process that shares the cache.
std::vector<gemm::Trial> tune_gemm(GemmRunner& runner, const GemmProblem& problem,
                                   const gemm::Options& options, const LaunchContext& context);

}  // namespace kernlet::detail
