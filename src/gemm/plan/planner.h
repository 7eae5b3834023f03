#pragma once

#include <optional>
#include <vector>

#include "gemm/plan/plan.h"
#include "kernlet/gemm/gemm.h"

// The second step of a GEMM. These are pure functions: they touch no driver, compiler or cache.
namespace kernlet::detail {

/// Exact float32 does not.
bool takes_tensor_cores(const GemmProblem& problem, const gemm::Options& options);

/// Throws ArgumentValueError if the options name an engine that cannot take the problem on that
/// GPU. `name` is for that error.
void check_engine(std::string_view name, const GemmProblem& problem, const gemm::Options& options,
                  const GpuInfo& gpu);

KernelFamily choose_family(const GemmProblem& problem, const gemm::Options& options,
                           const GpuInfo& gpu);

/// Every valid plan, the fastest first. Their tilings all differ.
std::vector<GemmPlan> rank_plans(const GemmProblem& problem, const gemm::Options& options,
                                 const GpuInfo& gpu);

/// The one that a call takes unless it has been tuned. It is quicker to find than all of them.
GemmPlan untuned_plan(const GemmProblem& problem, const gemm::Options& options, const GpuInfo& gpu);

/// The valid plan with that tiling, or with one that differs only in parts of K that would be
/// empty, or in the rows that it leaves out of a tile.
std::optional<GemmPlan> plan_like(const Tiling& wanted, const GemmProblem& problem,
                                  const gemm::Options& options, const GpuInfo& gpu);

}  // namespace kernlet::detail
