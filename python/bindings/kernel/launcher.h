#pragma once

#include "bindings/objects.h"
#include "kernlet/launch/kernel.h"

namespace kernlet::python {

/// A new kernlet.Launcher. It keeps `stream`, the object behind the configured handle, alive.
PyObject* new_launcher(const Kernel& kernel, const LaunchConfig& config, PyObject* stream);

/// The C++ launcher inside a kernlet.Launcher.
Launcher& launcher_in(PyObject* self);

}  // namespace kernlet::python
