#pragma once

#include <span>

#include "bindings/gemm/traced.h"

// The forward pass of a call that records a gradient. The package derives its stages.
namespace kernlet::python {

/// Runs and records a call that is like an earlier one, without the package. It gives the call's
/// result, or null if the package must take the call.
nb::object repeat_recorded(const PyGemm& function, std::span<PyObject* const> inputs);

}  // namespace kernlet::python
