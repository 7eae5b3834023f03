#pragma once

#include <cstddef>

#include "kernlet/base/place.h"

namespace kernlet::detail {

/// Memory for the next launches that `stream` captures, which the graph keeps for as long as it or
/// an executable of it lives. Later launches of the same stream and capture may get the same
/// memory.
///
/// Unlike stream-ordered memory it adds no allocation nodes, which would slow each replay and keep
/// the graph from being cloned or nested. It is null if the stream is not capturing, or if the
/// driver has no memory. That GPU's context must be current.
void* capture_memory(std::size_t bytes, Device gpu, Stream stream);

/// Frees what the graphs that are gone had kept, which later captures would otherwise use again. It
/// may wait for the GPU.
void free_unused_capture_memory();

}  // namespace kernlet::detail
