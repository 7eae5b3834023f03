#pragma once

#include <cstddef>
#include <memory>

#include "cuda/gpu.h"

namespace kernlet::detail {

/// GPU memory; null for 0 bytes. Freeing it waits for the kernels that may use it.
std::shared_ptr<void> allocate(const Gpu& gpu, std::size_t bytes);

/// The memory from allocate() that holds this address, if any does.
std::shared_ptr<void> allocation_at(const void* address);

}  // namespace kernlet::detail
