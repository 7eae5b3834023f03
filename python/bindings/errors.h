#pragma once

#include <exception>

#include "bindings/objects.h"

namespace kernlet::python {

/// Makes nanobind raise kernlet's errors as their Python classes.
void bind_errors();

/// For hand-written slots: sets the Python error for the exception being handled.
void raise_in_python(std::exception& error);

/// Runs the body of a hand-written slot; gives `failure` if it throws.
template <class Result = PyObject*, class Function>
Result guarded(Function&& function, Result failure = nullptr) {
  try {
    return function();
  } catch (std::exception& error) {
    raise_in_python(error);
    return failure;
  }
}

}  // namespace kernlet::python
