#include <cmath>
#include <limits>

#include "bindings/arrays/readers/reader.h"
#include "bindings/scalars/dtypes.h"

namespace kernlet::python {
namespace {

[[gnu::noinline]] Argument read_large_int(PyObject* object, const char* label) {
  const std::uint64_t value = PyLong_AsUnsignedLongLong(object);
  if (!PyErr_Occurred()) return Argument::literal(value, label);
  PyErr_Clear();
  const double nearest = PyLong_AsDouble(object);
  if (PyErr_Occurred()) {
    PyErr_Clear();
    const double huge = (nb::handle(object) < nb::int_(0) ? -1 : 1) * HUGE_VAL;
    return {Argument::HugeInteger{huge, huge}, label};
  }
  double odd = nearest;
  const nb::object rounded = own(PyLong_FromDouble(nearest));
  if (std::bit_cast<std::uint64_t>(nearest) % 2 == 0 && rounded.not_equal(nb::handle(object))) {
    odd = std::nextafter(nearest, rounded < nb::handle(object) ? HUGE_VAL : -HUGE_VAL);
  }
  return {Argument::HugeInteger{nearest, odd}, label};
}

Argument read_int(PyObject* object, const char* label) {
  int overflow = 0;
  const std::int64_t value = PyLong_AsLongLongAndOverflow(object, &overflow);
  return overflow == 0 ? Argument::literal(value, label) : read_large_int(object, label);
}

Argument read_bool(PyObject* object, const char* label) {
  return Argument::literal(object == Py_True, label);
}

Argument read_float(PyObject* object, const char* label) {
  return Argument::literal(PyFloat_AS_DOUBLE(object), label);
}

Argument read_complex(PyObject* object, const char* label) {
  const Py_complex value = PyComplex_AsCComplex(object);
  if (PyErr_Occurred()) throw nb::python_error();
  return Argument::literal(std::complex<double>(value.real, value.imag), label);
}

Argument read_index(PyObject* object, const char* label) {
  return read_int(own(PyNumber_Index(object)).ptr(), label);
}

Argument read_real(PyObject* object, const char* label) {
  return read_float(own(PyNumber_Float(object)).ptr(), label);
}

template <Argument (*kRead)(PyObject*, const char*)>
class NumberReader final : public Reader {
 public:
  using Reader::Reader;
  Argument read(PyObject* object, Call&, ArrayView&) override { return kRead(object, label()); }
};

template <Argument (*kRead)(PyObject*, const char*)>
ReaderPtr make(PyObject* object) {
  return std::make_unique<NumberReader<kRead>>(Py_TYPE(object));
}

class NumpyScalarReader final : public Reader {
 public:
  NumpyScalarReader(PyTypeObject* type, DType dtype) : Reader(type), dtype_(dtype) {}

  // NumPy's C API puts the value straight after the object's header.
  Argument read(PyObject* object, Call&, ArrayView&) override {
    return {Scalar::from_bytes(dtype_, object + 1), label()};
  }

 private:
  DType dtype_;
};

}  // namespace

ReaderPtr builtin_number_reader(PyObject* object) {
  if (PyBool_Check(object)) return make<read_bool>(object);
  if (PyLong_Check(object)) return make<read_int>(object);
  if (PyFloat_Check(object)) return make<read_float>(object);
  if (PyComplex_Check(object)) return make<read_complex>(object);
  return nullptr;
}

ReaderPtr numpy_scalar_reader(PyObject* object) {
  PyTypeObject* type = Py_TYPE(object);
  if (!is_subclass(type, "numpy", "generic")) return nullptr;
  if (is_subclass(type, "numpy", "flexible")) return nullptr;
  const DType dtype = numpy_item_type(nb::getattr(object, "dtype").ptr()).dtype;
  if (is_number(dtype)) return std::make_unique<NumpyScalarReader>(type, dtype);
  if (is_subclass(type, "numpy", "floating")) return make<read_real>(object);
  if (is_subclass(type, "numpy", "complexfloating")) return make<read_complex>(object);
  return nullptr;
}

ReaderPtr other_number_reader(PyObject* object) {
  if (PyIndex_Check(object) && !nb::hasattr(object, "shape") && !nb::hasattr(object, "__dlpack__"))
    return make<read_index>(object);
  PyTypeObject* type = Py_TYPE(object);
  if (is_subclass(type, "fractions", "Fraction") || is_subclass(type, "decimal", "Decimal")) {
    return make<read_real>(object);
  }
  return nullptr;
}

}  // namespace kernlet::python
