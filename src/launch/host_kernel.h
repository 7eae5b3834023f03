#pragma once

#include <memory>
#include <string>

#include "launch/image.h"

namespace kernlet::detail {

/// Code for the CPU: a shared library from the host compiler.
std::shared_ptr<const Image> make_host_image(std::string bytes);

}  // namespace kernlet::detail
