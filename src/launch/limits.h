#pragma once

#include <string_view>

#include "kernlet/launch/launch_config.h"

namespace kernlet::detail {

/// Checks the limits that are the same on every GPU, for `config` with this grid and block. Throws
/// ArgumentValueError.
void check_limits(std::string_view kernel, const LaunchConfig& config, const Dim3& grid,
                  const Dim3& block);

}  // namespace kernlet::detail
