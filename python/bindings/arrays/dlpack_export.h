#pragma once

#include "bindings/objects.h"
#include "kernlet/cuda/device_array.h"

namespace kernlet::python {

/// DeviceArray.__dlpack__. The capsule shares the memory, and its deleter needs no GIL.
nb::object export_dlpack(const DeviceArray& array, nb::handle stream, nb::handle max_version,
                         nb::handle dl_device, nb::handle copy);

nb::tuple dlpack_device(const DeviceArray& array);

}  // namespace kernlet::python
