#include "bindings/kernel/kernel.h"

#include "bindings/bind.h"
#include "bindings/call.h"
#include "bindings/errors.h"
#include "bindings/kernel/launch_options.h"
#include "bindings/kernel/launcher.h"
#include "bindings/kernel/pickling.h"
#include "bindings/kernel/source_options.h"
#include "bindings/kernel/template_arguments.h"
#include "jit/deduction.h"
#include "launch/dispatcher.h"

namespace kernlet::python {
namespace {

using namespace nb::literals;

[[noreturn, gnu::cold]] void refuse_subscript(const Kernel& kernel, nb::handle key) {
  throw ArgumentTypeError(cat(kernel.name(), ": expected kernel[grid, block], got ", describe(key),
                              ". A stream or shared_bytes goes to kernel.configure()."));
}

PyObject* subscript(PyObject* object, PyObject* key) {
  return guarded([&] {
    if (!nb::inst_ready(object)) throw ArgumentTypeError("This Kernel's __init__ has not run.");
    PyKernel& self = *nb::inst_ptr<PyKernel>(object);
    if (!PyTuple_Check(key) || PyTuple_GET_SIZE(key) != 2) refuse_subscript(self, key);
    const std::string& name = self.name();
    const Dim3 grid = to_dim3(PyTuple_GET_ITEM(key, 0), name, "grid");
    const Dim3 block = to_dim3(PyTuple_GET_ITEM(key, 1), name, "block");
    if (self.spare.is_valid() && Py_REFCNT(self.spare.ptr()) == 1) [[likely]] {
      launcher_in(self.spare.ptr()).resize(grid, block);
    } else {
      self.spare = nb::steal(new_launcher(self, {.grid = grid, .block = block}, nullptr));
    }
    return self.spare.inc_ref().ptr();
  });
}

bool to_flag(nb::handle object) { return static_cast<bool>(nb::bool_(object)); }

nb::object configure(const PyKernel& kernel, nb::handle grid, nb::handle block,
                     nb::handle shared_bytes, nb::handle stream, nb::handle device,
                     nb::handle cluster, nb::handle cooperative, nb::handle programmatic) {
  LaunchConfig config{.grid = to_dim3(grid, kernel.name(), "grid"),
                      .block = to_dim3(block, kernel.name(), "block"),
                      .shared_bytes = require_integer(shared_bytes, "shared_bytes"),
                      .device = to_device(device),
                      .cooperative = to_flag(cooperative),
                      .programmatic = to_flag(programmatic)};
  if (!stream.is_none()) config.stream = to_stream(stream);
  if (!cluster.is_none()) config.cluster = to_dim3(cluster, kernel.name(), "cluster");
  return nb::steal(new_launcher(kernel, config, stream.ptr()));
}

PyCompiledKernel compile_kernel(const PyKernel& kernel, const nb::args& examples, nb::handle arch) {
  const std::string target = arch.is_none() ? "" : to_name(arch, "arch, such as \"sm_90a\"");
  const Call call(PySequence_Fast_ITEMS(examples.ptr()), examples.size());
  return {without_gil([&] { return kernel.compile(call.arguments(), target); })};
}

/// Arguments that fit, as `kernlet compile --args` takes them; empty if there are none so simple.
std::string examples_for(const Signature& signature) {
  std::vector<std::string> examples;
  for (const Parameter& parameter : signature.parameters) {
    if (parameter.element.kind != Element::Kind::Number) return "";
    std::string& example = examples.emplace_back(name_of(parameter.element.dtype));
    const int rank = parameter.kind == Parameter::Kind::Pointer ? 1 : parameter.rank;
    for (int axis = 0; axis < rank; ++axis) example += "[]";
  }
  return detail::join(examples, ",");
}

/// For each parameter: its C++ type, what Python passes for it, whether the kernel writes it, and
/// the alignment of its items.
nb::list outline(const PyKernel& kernel) {
  nb::list all;
  for (const Parameter& parameter :
       without_gil([&] { return kernel.dispatcher().outline(); }).parameters) {
    const Element& element = parameter.element;
    const bool is_array =
        parameter.kind == Parameter::Kind::Pointer || parameter.kind == Parameter::Kind::View;
    const char* number = element.dtype == DType::Bool ? "bool"
                         : is_integral(element.dtype) ? "int"
                         : is_complex(element.dtype)  ? "complex"
                                                      : "float";
    const std::string kind = parameter.kind == Parameter::Kind::Pointer ? "pointer"
                             : is_array                                 ? "view"
                             : parameter.kind == Parameter::Kind::Sized ? "other"
                             : element.kind == Element::Kind::Number    ? number
                             : element.kind == Element::Kind::Vector    ? cat(number, "[]")
                             : detail::is_hole(element)                 ? "number"
                                                                        : "other";
    all.append(nb::make_tuple(to_text(parameter.type), to_text(kind),
                              is_array && !parameter.is_const, element.alignment));
  }
  return all;
}

void bind_compiled_kernel(nb::module_& module) {
  using Self = const PyCompiledKernel&;
  nb::class_<PyCompiledKernel>(module, "CompiledKernel", "One kernel, compiled for one target.")
      .def_prop_ro("name", [](Self self) { return to_text(self.kernel->name()); })
      .def_prop_ro("symbol", [](Self self) { return to_text(self.kernel->symbol()); })
      .def_prop_ro("arch", [](Self self) { return to_text(self.kernel->arch()); })
      .def_prop_ro("source", [](Self self) { return to_text(self.kernel->source()); })
      .def_prop_ro("log", [](Self self) { return to_text(self.kernel->log()); })
      .def_prop_ro("binary",
                   [](Self self) {
                     return nb::bytes(self.kernel->binary().data(), self.kernel->binary().size());
                   })
      .def_prop_ro(
          "ptx", [](Self self) { return to_text(without_gil([&] { return self.kernel->ptx(); })); })
      .def_prop_ro(
          "sass",
          [](Self self) { return to_text(without_gil([&] { return self.kernel->sass(); })); })
      .def_prop_ro("signature",
                   [](Self self) {
                     nb::list types;
                     for (const std::string& type : self.kernel->signature().types())
                       types.append(to_text(type));
                     return nb::tuple(types);
                   })
      .def_prop_ro("_examples",
                   [](Self self) { return to_text(examples_for(self.kernel->signature())); })
      .def_prop_ro("registers", [](Self self) { return self.kernel->resources().registers; })
      .def_prop_ro("shared_bytes", [](Self self) { return self.kernel->resources().shared_bytes; })
      .def_prop_ro("stack_bytes", [](Self self) { return self.kernel->resources().stack_bytes; })
      .def_prop_ro("spill_bytes", [](Self self) { return self.kernel->resources().spill_bytes; })
      .def("__repr__", [](Self self) {
        return to_text(cat("<kernlet.CompiledKernel ", self.kernel->name(),
                           self.kernel->signature().to_string(), " for ", self.kernel->arch(),
                           '>'));
      });
}

}  // namespace

void bind_kernel(nb::module_& module) {
  bind_compiled_kernel(module);
  static const PyType_Slot slots[] = {{Py_mp_subscript, reinterpret_cast<void*>(subscript)}, {}};
  nb::class_<PyKernel>(
      module, "Kernel", nb::type_slots(slots), nb::is_weak_referenceable(),
      "A CUDA C++ kernel, compiled at first use. Launch it as kernel[grid, block](...).")
      .def(
          "__init__",
          [](PyKernel* self, nb::handle source, nb::handle name, nb::handle options,
             nb::handle include_dirs, nb::handle defines, nb::handle compiler) {
            new (self) PyKernel({to_source_text(source), to_name(name, "the kernel's name"),
                                 to_compile_options(options, include_dirs, defines, compiler)});
          },
          "source"_a.none(), "name"_a.none(), KERNLET_COMPILE_KEYWORDS)
      .def_static(
          "from_file",
          [](nb::handle path, nb::handle name, nb::handle options, nb::handle include_dirs,
             nb::handle defines, nb::handle compiler) -> PyKernel {
            return Kernel::from_file(to_path(path, "the source file"),
                                     to_name(name, "the kernel's name"),
                                     to_compile_options(options, include_dirs, defines, compiler));
          },
          "path"_a.none(), "name"_a.none(), KERNLET_COMPILE_KEYWORDS,
          "A kernel from a source file, which is read now. Includes beside it are found.")
      .def_prop_ro("name", [](const PyKernel& self) { return to_text(self.name()); })
      .def(
          "specialize",
          [](const PyKernel& self, const nb::args& arguments) {
            return PyKernel(self.specialize(to_template_arguments(arguments)));
          },
          "With template arguments given: dtypes, C++ types as strings, ints, bools or "
          "kernlet.auto.")
      .def("configure", configure, "grid"_a.none(), "block"_a.none(), nb::kw_only(),
           "shared_bytes"_a.none() = 0, "stream"_a = nb::none(), "device"_a = nb::none(),
           "cluster"_a = nb::none(), "cooperative"_a = false, "programmatic"_a = false,
           "A reusable Launcher; call it with the kernel's arguments.")
      .def("compile", compile_kernel, "example_args"_a, "arch"_a = nb::none(),
           "Compiles now, and checks any example arguments. With arch it needs no GPU.")
      .def("_outline", outline)
      .def("__reduce__", [](const PyKernel& self) { return reduce_kernel(self); })
      .def("__call__",
           [](const PyKernel& self, const nb::args&, const nb::kwargs&) {
             throw ArgumentTypeError(cat(self.name(),
                                         ": a launch needs a grid and a block. Call it ",
                                         "as kernel[grid, block](arguments)."));
           })
      .def("__repr__",
           [](const PyKernel& self) { return to_text(cat("<kernlet.Kernel ", self.name(), '>')); });
}

}  // namespace kernlet::python
