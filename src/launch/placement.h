#pragma once

#include <string_view>

#include "kernlet/launch/argument.h"
#include "kernlet/launch/launch_config.h"

namespace kernlet::detail {

/// Where a launch runs. Throws ArgumentValueError unless the arrays are all in one place, which
/// agrees with the configuration.
Device launch_device(std::string_view kernel, const LaunchConfig& config, Arguments arguments);

/// Throws ArgumentValueError if there is a stream, and it is of another GPU.
void require_stream_on(Device gpu, std::string_view function, std::optional<Stream> stream);

}  // namespace kernlet::detail
