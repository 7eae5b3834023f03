#pragma once

#include <functional>
#include <span>

#include "bindings/objects.h"
#include "kernlet/gemm/quantized.h"

// Grouped and Quantized, of python/kernlet/gemm/_wrappers.py. Each holds its arrays in `_parts`.
namespace kernlet::python {

bool is_wrapper(PyObject* object);
bool is_quantized(PyObject* object);

/// Another like it, of what `change` makes of each of its arrays.
nb::object with_each_part(nb::handle wrapper, const std::function<nb::object(nb::handle)>& change);

/// A Grouped's matrix, or any other object itself.
PyObject* without_groups(PyObject* object);

/// The array inside any wrappers: the values of a matrix. The object keeps it.
PyObject* innermost(PyObject* object);
const Argument& innermost(const Argument& argument);

/// As new_result and finish_result, for a Quantized. It takes any `values` as they are.
nb::object new_quantized(nb::handle like, const Argument& read, std::span<const std::int64_t> shape,
                         const gemm::Encoding& encoding, nb::handle values = {});
nb::object finish_quantized(nb::handle like, const nb::object& quantized);

}  // namespace kernlet::python
