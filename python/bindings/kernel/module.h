#pragma once

#include "bindings/objects.h"
#include "kernlet/launch/module.h"

namespace kernlet::python {

struct PyModule : Module {
  PyModule(Module module) : Module(std::move(module)) {}

  /// By name, so that module["k"][grid, block] stays cheap.
  nb::dict kernels;
};

}  // namespace kernlet::python
