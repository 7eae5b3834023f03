#pragma once

#include "gemm/problem/problem.h"
#include "launch/launch_context.h"

namespace kernlet::detail {

/// For checking. It waits for the device, and throws KernelError if the ends fall or pass the last
/// row, or if a row of a group has a gather index that is out of range.
void check_groups(const std::string& name, const GemmProblem& problem,
                  const LaunchContext& context);

}  // namespace kernlet::detail
