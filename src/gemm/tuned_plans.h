#pragma once

#include <span>
#include <string>

#include "gemm/plan/plan.h"

// The stored format of a tuned plan. Each is for one epilogue, and one kind and size of problem.
namespace kernlet::detail {

/// `problem` is staged.
std::string tuned_plan_key(const gemm::Epilogue& epilogue, const GemmProblem& problem);

/// Null unless one is stored, and is among `plans`.
const GemmPlan* find_tuned_plan(const std::string& key, std::span<const GemmPlan> plans);

void store_tuned_plan(const gemm::Epilogue& epilogue, const GemmProblem& problem,
                      const GemmPlan& plan);

}  // namespace kernlet::detail
