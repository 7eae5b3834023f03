#pragma once

#include "gemm/runner.h"

namespace kernlet::detail {

/// As Gemm::precompile. The batch of `example` has not been folded, and `target` only compiles.
std::size_t precompile_gemm(GemmRunner& runner, const GemmProblem& example,
                            std::span<const std::int64_t> rows, const gemm::Options& options,
                            const LaunchContext& target);

}  // namespace kernlet::detail
