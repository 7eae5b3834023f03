#include "bindings/objects.h"

#include <unistd.h>

#include <limits>

namespace kernlet::python {

nb::object if_imported(const char* module, const char* name) {
  PyObject* found = PyDict_GetItemString(PyImport_GetModuleDict(), module);
  if (!found || !nb::hasattr(found, name)) return {};
  return nb::getattr(found, name);
}

bool is_subclass(PyTypeObject* type, const char* module, const char* name) {
  const nb::object base = if_imported(module, name);
  return base.is_valid() && base.is_type() &&
         PyType_IsSubtype(type, reinterpret_cast<PyTypeObject*>(base.ptr()));
}

std::string type_label(PyTypeObject* type) {
  const nb::handle handle(reinterpret_cast<PyObject*>(type));
  std::string name = to_string(handle.attr("__name__"));
  const std::string module = to_string(nb::getattr(handle, "__module__", nb::str("builtins")));
  if (module == "builtins" || module == "__main__") return name;
  return cat(module.substr(0, module.find('.')), '.', name);
}

std::string describe(nb::handle object) {
  if (object.is_none()) return "None";
  const std::string label = type_label(Py_TYPE(object.ptr()));
  const std::string value = to_string(nb::repr(object));
  if (value.size() > 60 || detail::contains(value, " at 0x")) return detail::with_article(label);
  return cat("the ", label, ' ', value);
}

std::string to_string(nb::handle object) {
  const nb::object text = own(PyObject_Str(object.ptr()));
  const nb::object bytes = own(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogateescape"));
  return {PyBytes_AS_STRING(bytes.ptr()), static_cast<std::size_t>(PyBytes_GET_SIZE(bytes.ptr()))};
}

nb::object to_text(std::string_view bytes) {
  const nb::object escaped = own(
      PyUnicode_DecodeUTF8(bytes.data(), static_cast<Py_ssize_t>(bytes.size()), "surrogateescape"));
  const nb::dict latin1;
  for (int byte = 0x80; byte <= 0xff; ++byte) latin1[nb::int_(0xdc00 + byte)] = byte;
  return escaped.attr("translate")(latin1);
}

std::filesystem::path to_path(nb::handle object, std::string_view what) {
  PyObject* bytes = nullptr;
  if (!PyUnicode_FSConverter(object.ptr(), static_cast<void*>(&bytes))) {
    PyErr_Clear();
    throw ArgumentTypeError(cat("Expected a path for ", what, ", got ", describe(object),
                                ". Pass a str or a pathlib.Path."));
  }
  return PyBytes_AS_STRING(nb::steal(bytes).ptr());
}

std::optional<std::int64_t> to_integer(nb::handle object) {
  if (!PyLong_CheckExact(object.ptr())) {
    if (PyBool_Check(object.ptr()) || !PyIndex_Check(object.ptr())) return std::nullopt;
    const nb::object index = nb::steal(PyNumber_Index(object.ptr()));
    if (index.is_valid()) return to_integer(nb::int_(index));
    // A sequence's placeholder explains itself.
    nb::python_error error;
    if (error.matches(if_imported("kernlet._errors", "Error"))) throw std::move(error);
    return std::nullopt;
  }
  int overflow = 0;
  const std::int64_t value = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
  return overflow == 0 ? value : overflow * std::numeric_limits<std::int64_t>::max();
}

std::vector<std::int64_t> to_sizes(nb::handle object, std::string_view what) {
  const auto wrong = [&] {
    return ArgumentTypeError(
        cat("Expected a tuple of integers for ", what, ", got ", describe(object), '.'));
  };
  if (!PyTuple_Check(object.ptr()) && !PyList_Check(object.ptr())) throw wrong();
  std::vector<std::int64_t> sizes;
  for (const nb::handle item : object) {
    const std::optional<std::int64_t> size = to_integer(item);
    if (!size) throw wrong();
    sizes.push_back(*size);
  }
  return sizes;
}

std::int64_t require_integer(nb::handle object, std::string_view what) {
  if (const std::optional<std::int64_t> value = to_integer(object)) return *value;
  throw ArgumentTypeError(cat("Expected an integer for ", what, ", got ", describe(object), '.'));
}

std::vector<std::int64_t> to_shape(nb::handle object, std::string_view what) {
  if (const std::optional<std::int64_t> size = to_integer(object)) return {*size};
  return to_sizes(object, what);
}

nb::tuple to_tuple(std::span<const std::int64_t> sizes) { return tuple_of(sizes, std::identity{}); }

void* to_address(nb::handle object, std::string_view what) {
  const std::int64_t value = require_integer(object, what);
  const nb::object index = own(PyNumber_Index(object.ptr()));
  const std::uint64_t address = PyLong_AsUnsignedLongLong(index.ptr());
  if (value < 0 || PyErr_Occurred()) {
    PyErr_Clear();
    throw ArgumentOverflowError(
        cat("Expected 0 to 2**64 - 1 for ", what, ", got ", describe(object), '.'));
  }
  return reinterpret_cast<void*>(address);
}

}  // namespace kernlet::python
