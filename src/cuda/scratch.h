#pragma once

#include <cstddef>
#include <memory>

#include "kernlet/base/place.h"

namespace kernlet::detail {

/// Null for 0 bytes. Memory for the work that goes into `stream` while the result lives. On a GPU
/// it is taken and given back in that stream's order, so streams never share it, the host never
/// waits, and a captured graph gets its own. That GPU's context must be current throughout.
std::shared_ptr<void> scratch_memory(std::size_t bytes, Device device, Stream stream);

}  // namespace kernlet::detail
