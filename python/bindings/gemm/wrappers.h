#pragma once

#include <span>

#include "bindings/objects.h"
#include "kernlet/gemm/quantized.h"

// Grouped and Quantized, of python/kernlet/gemm/_wrappers.py. Each holds its arrays in `_parts`.
namespace kernlet::python {

bool is_wrapper(PyObject* object);

/// A Grouped's matrix, or any other object itself.
PyObject* without_groups(PyObject* object);

/// The array inside any wrappers: the values of a matrix. The object keeps it.
PyObject* innermost(PyObject* object);
const Argument& innermost(const Argument& argument);

/// As new_result and finish_result, for a Quantized. `shape` is that of its values.
nb::object new_quantized(nb::handle like, const Argument& read, std::span<const std::int64_t> shape,
                         gemm::Format format);
nb::object finish_quantized(nb::handle like, const Argument& read, const nb::object& quantized);

}  // namespace kernlet::python
