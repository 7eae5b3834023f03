#pragma once

#include <string_view>

#include "kernlet/launch/argument.h"

namespace kernlet::detail {

/// Where the arrays live, which must agree with `wanted`; Device::any() if nothing says.
Device common_device(std::string_view kernel, Device wanted, Arguments arguments);

}  // namespace kernlet::detail
