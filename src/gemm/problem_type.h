#pragma once

#include "gemm/problem/keys.h"
#include "kernlet/gemm/scheduler/abi.h"

// A problem as the Hopper and Ampere kernels take it.
namespace kernlet::detail {

/// The Problem of device/kernlet/gemm/problem.cuh.
std::string problem_type(const GemmTypes& types);

/// A kernel takes as many of its first bytes as it declares.
using AllSources = KernletSources<true, true>;
AllSources sources_of(const GemmProblem& problem);

}  // namespace kernlet::detail
