#pragma once

#include "os/shared_library.h"

namespace kernlet::detail {

/// libcuda, or the file that KERNLET_DRIVER names. Opening it does not initialise CUDA.
SharedLibrary open_driver_library();

/// The latest CUDA that it supports, such as 12080; 0 if it did not open, or is only a stub.
int driver_cuda_version(const SharedLibrary& library);

/// "12.8" for 12080.
std::string cuda_release(int version);

}  // namespace kernlet::detail
