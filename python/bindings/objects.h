#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <exception>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "bindings/gil.h"
#include "kernlet/base/error.h"

// Small helpers for Python objects. Unless it says otherwise, all code in the bindings holds the
// GIL, which also guards its caches.
namespace kernlet::python {

namespace nb = nanobind;
using detail::cat;

/// Takes over a new reference; throws the pending error if it is null.
inline nb::object own(PyObject* object) {
  if (!object) throw nb::python_error();
  return nb::steal(object);
}

/// Keeps an object in the core. Any thread may drop it.
inline std::shared_ptr<void> share(nb::handle object) {
  return std::shared_ptr<PyObject>(object.inc_ref().ptr(), release_reference);
}

/// An attribute name for hot paths. It is never freed.
inline PyObject* interned(const char* name) { return PyUnicode_InternFromString(name); }

inline nb::object attribute(nb::handle object, PyObject* name) {
  return own(PyObject_GetAttr(object.ptr(), name));
}

/// Null if there is none. Errors other than its absence are thrown.
inline nb::object optional_attribute(PyObject* object, PyObject* name) {
  PyObject* value = PyObject_GetAttr(object, name);
  if (!value && !PyErr_ExceptionMatches(PyExc_AttributeError)) throw nb::python_error();
  if (!value) PyErr_Clear();
  return nb::steal(value);
}

/// `module.name` if the program has imported that module; else null. It never imports.
nb::object if_imported(const char* module, const char* name);
bool is_subclass(PyTypeObject* type, const char* module, const char* name);

/// "torch.Tensor", "list".
std::string type_label(PyTypeObject* type);
/// "the float 2.5", "a list": for errors about anything but a kernel's arguments.
std::string describe(nb::handle object);

std::string to_string(nb::handle object);
/// For kernlet's own names, which are ASCII.
inline nb::str to_str(std::string_view name) { return nb::str(name.data(), name.size()); }
/// Bytes that are not UTF-8 are read as Latin-1.
nb::object to_text(std::string_view bytes);
/// From str, bytes or os.PathLike. `what` is for the error.
std::filesystem::path to_path(nb::handle object, std::string_view what);

/// Anything with __index__ but a bool, clamped to 64 bits.
std::optional<std::int64_t> to_integer(nb::handle object);
std::int64_t require_integer(nb::handle object, std::string_view what);
/// A tuple or list of integers.
std::vector<std::int64_t> to_sizes(nb::handle object, std::string_view what);
/// The same, or one integer.
std::vector<std::int64_t> to_shape(nb::handle object, std::string_view what);
template <class Range, class Convert>
nb::tuple tuple_of(const Range& items, const Convert& convert) {
  auto all = nb::steal<nb::tuple>(own(PyTuple_New(std::ranges::distance(items))).release());
  for (Py_ssize_t at = 0; const auto& item : items)
    PyTuple_SET_ITEM(all.ptr(), at++, nb::cast(convert(item)).release().ptr());
  return all;
}
nb::tuple to_tuple(std::span<const std::int64_t> sizes);
/// An address or handle.
void* to_address(nb::handle object, std::string_view what);

}  // namespace kernlet::python
