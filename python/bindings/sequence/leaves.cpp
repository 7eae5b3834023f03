#include "bindings/sequence/leaves.h"

#include "bindings/gemm/wrappers.h"
#include "launch/argument_keys.h"

namespace kernlet::python {
namespace {

constexpr int kDeepest = 16;

}  // namespace

bool is_container(PyObject* object) {
  static PyObject* const fields = interned("_fields");
  return PyTuple_CheckExact(object) || PyList_CheckExact(object) || PyDict_CheckExact(object) ||
         (PyTuple_Check(object) && PyObject_HasAttr(object, fields) != 0);
}

void Leaves::add(PyObject* object, int depth) {
  if (depth > kDeepest) {
    throw ArgumentValueError(
        cat(name_, ": an argument is nested too deeply. Pass a flat list of arrays."));
  }
  if (PyTuple_CheckExact(object) || PyList_CheckExact(object)) {
    key_ += PyList_CheckExact(object) ? '[' : '(';
    add_items(object, depth);
  } else if (PyDict_CheckExact(object)) {
    add_values(object, depth);
  } else if (is_wrapper(object)) {
    key_.append(nb::repr(nb::getattr(object, "_form")).c_str());
    add_items(nb::getattr(object, "_parts").ptr(), depth);
  } else if (is_container(object)) {
    key_ += '<';
    detail::append_bytes(key_, reinterpret_cast<std::uintptr_t>(Py_TYPE(object)));
    types_.push_back(nb::borrow(nb::handle(object).type()));
    add_items(object, depth);
  } else {
    objects_.push_back(object);
    held_.push_back(nb::borrow(object));
    // No placeholder could refuse `flag is True`, so the function gets the bool itself.
    key_ += object == Py_True ? 'T' : object == Py_False ? 'F' : '.';
  }
}

void Leaves::add_items(PyObject* sequence, int depth) {
  for (Py_ssize_t i = 0; i < Py_SIZE(sequence); ++i)
    add(PySequence_Fast_GET_ITEM(sequence, i), depth + 1);
  key_ += ')';
}

void Leaves::add_values(PyObject* dict, int depth) {
  key_ += '{';
  for (const auto [name, value] : nb::borrow<nb::dict>(dict)) {
    if (!PyUnicode_CheckExact(name.ptr()) && !PyLong_CheckExact(name.ptr())) {
      throw ArgumentTypeError(cat(name_, ": a dict among the arguments has ", describe(name),
                                  " as a key. Use strings or integers."));
    }
    key_.append(nb::repr(name).c_str()) += ':';
    add(value.ptr(), depth + 1);
  }
  key_ += '}';
}

}  // namespace kernlet::python
