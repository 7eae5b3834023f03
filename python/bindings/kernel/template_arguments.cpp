#include "bindings/kernel/template_arguments.h"

#include "bindings/bind.h"
#include "bindings/call.h"
#include "bindings/scalars/dtypes.h"

namespace kernlet::python {
namespace {

struct Auto {};

TemplateArgument to_template_argument(nb::handle object) {
  PyObject* pointer = object.ptr();
  if (nb::isinstance<Auto>(object)) return {};
  if (PyUnicode_Check(pointer)) return to_string(object);
  // As Python's numbers are deduced, not as NumPy reads these classes.
  if (pointer == reinterpret_cast<PyObject*>(&PyFloat_Type)) return DType::Float32;
  if (pointer == reinterpret_cast<PyObject*>(&PyLong_Type)) return DType::Int32;
  if (!object.is_type()) {
    const Call call(&pointer, 1);
    const Argument& argument = call.arguments()[0];
    if (argument.kind() == Argument::Kind::Number && is_integral(argument.number().dtype())) {
      return argument.number().to_string();
    }
    if (argument.kind() != Argument::Kind::Refused) {
      throw ArgumentTypeError(cat("Expected a template argument, got ", argument.describe(),
                                  ". Pass a dtype, ",
                                  "a C++ type as a string, an int, a bool or kernlet.auto."));
    }
  }
  return to_item_type(object).dtype;
}

}  // namespace

std::vector<TemplateArgument> to_template_arguments(const nb::args& objects) {
  std::vector<TemplateArgument> arguments;
  for (const nb::handle object : objects) arguments.push_back(to_template_argument(object));
  return arguments;
}

void bind_auto(nb::module_& module) {
  nb::class_<Auto>(module, "_Auto", "Marks a template argument that each call deduces.")
      .def("__repr__", [](const Auto&) { return "kernlet.auto"; })
      .def("__reduce__", [](const Auto&) { return "auto"; });
  module.attr("auto") = Auto{};
}

}  // namespace kernlet::python
