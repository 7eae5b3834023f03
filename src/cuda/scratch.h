#pragma once

#include <cstddef>
#include <memory>

#include "kernlet/base/place.h"

namespace kernlet::detail {

/// Null for 0 bytes. Memory for the work that goes into `stream` while the result lives. On a GPU
/// it is taken and given back in that stream's order, so streams never share it, the host never
/// waits, and a captured graph gets its own. That GPU's context must be current throughout.
std::shared_ptr<void> scratch_memory(std::size_t bytes, Device device, Stream stream);

/// Memory for work in any stream, which must be over before it is dropped. That GPU's context must
/// be current.
std::shared_ptr<void> lasting_scratch_memory(std::size_t bytes, Device gpu);

/// Gives memory for work in a stream from another library's pool, or null.
using MemoryLender = std::shared_ptr<void> (*)(std::size_t bytes, Device gpu, Stream stream);
/// The lender is asked when the driver has no memory left, since such a pool may hold it unused.
void set_memory_lender(MemoryLender lender);

}  // namespace kernlet::detail
