#include "bindings/kernel/module.h"

#include "bindings/bind.h"
#include "bindings/call.h"
#include "bindings/kernel/kernel.h"
#include "bindings/kernel/launch_options.h"
#include "bindings/kernel/pickling.h"
#include "bindings/kernel/source_options.h"
#include "bindings/scalars/dtypes.h"

namespace kernlet::python {
namespace {

using namespace nb::literals;

nb::object kernel_named(PyModule& self, nb::handle name) {
  if (PyUnicode_CheckExact(name.ptr()) && self.kernels.contains(name)) return self.kernels[name];
  const std::string text = to_name(name, "a kernel's name");
  return self.kernels[name] = nb::cast(PyKernel(without_gil([&] { return self[text]; })));
}

nb::tuple names(const PyModule& self) {
  nb::list all;
  for (const std::string& name : without_gil([&] { return self.names(); }))
    all.append(to_text(name));
  return nb::tuple(all);
}

void compile_module(const PyModule& self, nb::handle arch, nb::handle variables) {
  const std::string target = arch.is_none() ? "" : to_name(arch, "arch, such as \"sm_90a\"");
  const std::vector<std::string> texts = to_names(variables, "the variables' names");
  without_gil([&] { self.compile(target, texts); });
}

void set_global(const PyModule& self, nb::handle name, nb::handle value, nb::handle device) {
  const std::string text = to_name(name, "the variable's name");
  const Device place = to_device(device);
  PyObject* object = value.ptr();
  const Call call(&object, 1);
  without_gil([&] { self.set_global(text, call.arguments()[0], place); });
}

nb::object get_global(const PyModule& self, nb::handle name, nb::handle dtype, nb::handle device) {
  const std::string text = to_name(name, "the variable's name");
  const Device place = to_device(device);
  const GlobalValue value = without_gil([&] { return self.get_global(text, place); });
  const nb::module_ numpy = nb::module_::import_("numpy");
  const nb::bytearray bytes(value.bytes.data(), value.bytes.size());
  if (dtype.is_none()) {
    const nb::object flat =
        numpy.attr("frombuffer")(bytes, to_numpy_dtype({value.dtype, value.item_size}));
    return flat.attr("reshape")(to_tuple(value.shape))[nb::tuple()];
  }
  const ItemType item = to_item_type(dtype);
  const bool untyped = value.dtype == DType::Uint8 || value.dtype == DType::Record;
  if (value.bytes.size() % item.size != 0 || (!untyped && item.dtype != value.dtype)) {
    throw ArgumentTypeError(cat("The variable ", text, " is ",
                                detail::counted(value.bytes.size(), "byte"), " of ",
                                name_of(value.dtype), ", which cannot be read as ",
                                to_string(dtype), ". Leave out the dtype."));
  }
  const nb::object flat = numpy.attr("frombuffer")(
      bytes, item.dtype == DType::Record ? numpy.attr("dtype")(dtype) : to_numpy_dtype(item));
  return item.size == value.item_size
             ? nb::object(flat.attr("reshape")(to_tuple(value.shape))[nb::tuple()])
             : flat;
}

}  // namespace

void bind_module(nb::module_& module) {
  nb::class_<PyModule>(module, "Module", nb::is_weak_referenceable(),
                       "Several kernels from one compile, and the variables that they share.")
      .def(
          "__init__",
          [](PyModule* self, nb::handle source, nb::handle names, nb::handle options,
             nb::handle include_dirs, nb::handle defines, nb::handle compiler) {
            new (self) PyModule({to_source_text(source), to_names(names, "the kernels' names"),
                                 to_compile_options(options, include_dirs, defines, compiler)});
          },
          "source"_a.none(), "names"_a.none(), KERNLET_COMPILE_KEYWORDS)
      .def_static(
          "from_file",
          [](nb::handle path, nb::handle names, nb::handle options, nb::handle include_dirs,
             nb::handle defines, nb::handle compiler) {
            return PyModule(
                {Source::from_file(to_path(path, "the source file"),
                                   to_compile_options(options, include_dirs, defines, compiler)),
                 to_names(names, "the kernels' names")});
          },
          "path"_a.none(), "names"_a.none(), KERNLET_COMPILE_KEYWORDS,
          "A module from a source file.")
      .def_static(
          "load",
          [](nb::handle path) { return PyModule(Module::load(to_path(path, "the binary"))); },
          "path"_a.none(), "A module from a cubin, fatbin or PTX file.")
      .def_prop_ro("names", names)
      .def("__reduce__", reduce_module)
      .def("compile", compile_module, nb::kw_only(), "arch"_a = nb::none(),
           "variables"_a.none() = nb::tuple(),
           "Compiles now, with what setting or getting these variables needs. With arch it needs "
           "no GPU.")
      .def("__getitem__", kernel_named, "name"_a.none())
      .def("__iter__", [](const PyModule& self) { return nb::iter(names(self)); })
      .def("set_global", set_global, "name"_a.none(), "value"_a.none(), nb::kw_only(),
           "device"_a = nb::none(),
           "Sets a __device__ or __constant__ variable, by default on every device.")
      .def("get_global", get_global, "name"_a.none(), "dtype"_a = nb::none(), nb::kw_only(),
           "device"_a = nb::none(),
           "A variable's value, as a NumPy array or scalar. A struct's fields need a dtype.");
}

}  // namespace kernlet::python
