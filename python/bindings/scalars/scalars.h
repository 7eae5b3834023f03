#pragma once

#include <optional>

#include "bindings/objects.h"
#include "kernlet/base/scalar.h"

// kernlet.Int32 and its kin. They are written against the C API, since making one should cost less
// than a cache look-up.
namespace kernlet::python {

struct PyScalar {
  PyObject header;
  Scalar scalar;
};

bool is_typed_scalar(PyObject* object);
inline const Scalar& scalar_in(PyObject* object) {
  return reinterpret_cast<PyScalar*>(object)->scalar;
}

/// The dtype of one of the classes.
std::optional<DType> dtype_of_class(nb::handle object);
/// Throws if there is no class for the dtype.
nb::handle class_of(DType dtype);

/// A new typed scalar.
PyObject* wrap(const Scalar& scalar);
/// A Python bool, int or float.
nb::object plain_value(const Scalar& scalar);

/// The operators and methods that all the classes have, and a zeroed end.
std::vector<PyType_Slot> scalar_slots();

}  // namespace kernlet::python
