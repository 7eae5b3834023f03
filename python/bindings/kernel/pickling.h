#pragma once

#include "bindings/objects.h"
#include "kernlet/launch/kernel.h"

// The results of __reduce__. Stored pickles name the functions in kernlet/_pickle.py.
namespace kernlet::python {

nb::object reduce_kernel(const Kernel& kernel);
nb::object reduce_module(nb::handle module);
nb::object reduce_launcher(const Launcher& launcher);

}  // namespace kernlet::python
