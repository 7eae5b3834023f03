#pragma once

#include <optional>
#include <span>

#include "gemm/hopper/plan.h"

// The winners of tuning, in the disk cache. Each is for one epilogue, and one kind and size of
// problem.
namespace kernlet::detail {

/// Only a plan that is among `possible` counts.
std::optional<HopperPlan> find_tuned(const gemm::Epilogue& epilogue, const Problem& problem,
                                     std::span<const HopperPlan> possible);
void keep_tuned(const gemm::Epilogue& epilogue, const Problem& problem, const HopperPlan& plan);

}  // namespace kernlet::detail
