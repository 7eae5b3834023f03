#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <exception>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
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

/// An attribute name for hot paths. It is never freed.
inline PyObject* interned(const char* name) { return PyUnicode_InternFromString(name); }

inline nb::object attribute(nb::handle object, PyObject* name) {
  return own(PyObject_GetAttr(object.ptr(), name));
}

/// `module.name` if the program has imported that module; else null. It never imports.
nb::object if_imported(const char* module, const char* name);
bool is_subclass(PyTypeObject* type, const char* module, const char* name);

/// "torch.Tensor", "list".
std::string type_label(PyTypeObject* type);
/// "the float 2.5", "a list": for errors about anything but a kernel's arguments.
std::string describe(nb::handle object);

std::string to_string(nb::handle object);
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
nb::tuple to_tuple(std::span<const std::int64_t> sizes);
/// An address or handle.
void* to_address(nb::handle object, std::string_view what);

/// Never returns in a daemon thread once Python is exiting.
void take_gil(PyThreadState* state);

template <class Function>
auto without_gil(Function&& function) {
  if constexpr (std::is_void_v<decltype(function())>) {
    without_gil([&] { return function(), true; });
  } else {
    PyThreadState* state = PyEval_SaveThread();
    try {
      auto result = function();
      take_gil(state);
      return result;
    } catch (const std::exception&) {
      take_gil(state);
      throw;
    }
  }
}

}  // namespace kernlet::python
