#include "bindings/kernel/source_options.h"

#include "kernlet/compile/toolchain.h"

namespace kernlet::python {
namespace {

bool is_one_path(nb::handle object) {
  return PyUnicode_Check(object.ptr()) || PyBytes_Check(object.ptr()) ||
         nb::hasattr(object, "__fspath__");
}

/// A lone string or path counts as a list of one, and None as an empty one.
nb::list as_list(nb::handle object, std::string_view what) {
  nb::list items;
  if (is_one_path(object)) {
    items.append(object);
  } else if (nb::hasattr(object, "__iter__")) {
    items.extend(object);
  } else if (!object.is_none()) {
    throw ArgumentTypeError(cat("Expected a list for ", what, ", got ", describe(object), '.'));
  }
  return items;
}

std::string macro_value(nb::handle name, nb::handle value) {
  if (value.is_none()) return "1";
  if (PyBool_Check(value.ptr()) || is_subclass(Py_TYPE(value.ptr()), "numpy", "bool_")) {
    return PyObject_IsTrue(value.ptr()) ? "1" : "0";
  }
  if (PyUnicode_Check(value.ptr())) return to_string(value);
  if (to_integer(value)) return to_string(nb::int_(value));
  if (nb::hasattr(value, "__float__") && !value.is_type() && !nb::hasattr(value, "__len__")) {
    return to_string(nb::float_(value));
  }
  throw ArgumentTypeError(cat("Expected a number or a string for the macro ", to_string(name),
                              ", got ", describe(value), ". Write it as C++ text."));
}

}  // namespace

std::string to_source_text(nb::handle source) {
  if (PyUnicode_Check(source.ptr())) return to_string(source);
  if (PyBytes_Check(source.ptr())) {
    const auto bytes = nb::borrow<nb::bytes>(source);
    return {bytes.c_str(), bytes.size()};
  }
  throw ArgumentTypeError(cat("Expected the source as a str, got ", describe(source),
                              ". For a file, use from_file(path, ...)."));
}

std::string to_name(nb::handle name, std::string_view what) {
  if (PyUnicode_Check(name.ptr())) return to_string(name);
  throw ArgumentTypeError(cat("Expected a str for ", what, ", got ", describe(name), '.'));
}

std::vector<std::string> to_names(nb::handle names, std::string_view what) {
  std::vector<std::string> texts;
  for (const nb::handle name : as_list(names, what))
    texts.push_back(to_name(name, cat("each of ", what)));
  return texts;
}

CompileOptions to_compile_options(nb::handle options, nb::handle include_dirs, nb::handle defines,
                                  nb::handle compiler) {
  CompileOptions result{.options = to_names(options, "the options"),
                        .compiler = to_name(compiler, "the compiler")};
  for (const nb::handle folder : as_list(include_dirs, "include_dirs")) {
    result.include_dirs.push_back(to_path(folder, "each of include_dirs"));
  }
  if (defines.is_none()) return result;
  if (!nb::hasattr(defines, "items")) {
    throw ArgumentTypeError(
        cat("Expected a dict for defines, such as {\"TILE\": 32}, got ", describe(defines), '.'));
  }
  for (const nb::handle item : nb::list(defines.attr("items")())) {
    result.defines[to_name(item[0], "a macro's name")] = macro_value(item[0], item[1]);
  }
  return result;
}

void add_python_toolchain_roots() {
  const nb::module_ sys = nb::module_::import_("sys");
  for (const nb::handle folder : nb::list(sys.attr("path"))) {
    if (PyUnicode_Check(folder.ptr()) && nb::len(folder) > 0)
      add_toolchain_root(to_path(folder, "sys.path"));
  }
  add_toolchain_root(to_path(sys.attr("prefix"), "sys.prefix"));
}

}  // namespace kernlet::python
