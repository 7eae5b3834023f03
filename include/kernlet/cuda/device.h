#pragma once

#include <string>

#include "kernlet/base/place.h"

namespace kernlet {

/// 0 without a driver. Initialises CUDA.
int gpu_count();

/// The CUDA release that the driver supports, such as "13.0". Throws SetupError if there is no GPU.
std::string driver_version();

/// Such as "NVIDIA H100 80GB HBM3".
std::string gpu_name(Device gpu);

/// This thread's current GPU; GPU 0 if it has none yet. Throws SetupError if there is no GPU.
Device current_gpu();

/// The current GPU, or the host where there is none.
Device default_device();

/// Where an address lives. Managed memory counts as its GPU's, and pinned memory, which all can
/// reach, as Device::any().
Device device_of(const void* address);

/// The GPU of a stream; Device::any() for the default streams, which every GPU has.
Device device_of(Stream stream);

/// The compiler target for a device, such as "sm_90a" or "host".
std::string arch_of(Device device);

/// Waits for all work on every GPU that this process uses. Does nothing if there is none.
void synchronize();

}  // namespace kernlet
