#pragma once

#include <string_view>

#include "bindings/objects.h"
#include "kernlet/launch/launch_config.h"

// The parts of a launch's configuration, from Python objects.
namespace kernlet::python {

/// An integer, or a tuple or list of up to three. `kernel` and `what` are for the error.
Dim3 to_dim3(nb::handle object, std::string_view kernel, std::string_view what);

/// A torch, CuPy or Numba stream, anything with __cuda_stream__, or a handle.
Stream to_stream(nb::handle object);

/// None, a GPU's number, "cuda:1", "cpu", or a torch or CuPy device.
Device to_device(nb::handle object);

}  // namespace kernlet::python
