#pragma once

#include "bindings/objects.h"
#include "kernlet/launch/kernel.h"

namespace kernlet::python {

struct PyCompiledKernel {
  std::shared_ptr<const CompiledKernel> kernel;
};

struct PyKernel : Kernel {
  PyKernel(Kernel kernel) : Kernel(std::move(kernel)) {}

  /// The last launcher that kernel[grid, block] gave. Once no one else holds it, it is given again.
  nb::object spare;
};

}  // namespace kernlet::python
