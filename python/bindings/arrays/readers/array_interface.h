#pragma once

#include "bindings/objects.h"
#include "kernlet/base/array_view.h"

namespace kernlet::python {

/// From the dict of __cuda_array_interface__. Throws an argument error that names what is wrong.
void read_array_interface(nb::handle interface, ArrayView& view);

/// Whether the dict says all that DLPack would: its dtype, and which stream to order with.
bool is_complete_interface(nb::handle interface);

/// The device of memory that is said to be reachable from a GPU. Null, as an empty array has, is on
/// any device.
Device device_of_gpu_memory(const void* address);

}  // namespace kernlet::python
