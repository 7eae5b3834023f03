#pragma once

#include <string>
#include <string_view>

#include "bindings/objects.h"
#include "kernlet/compile/source.h"

// What a Kernel is made from, from Python objects.
namespace kernlet::python {

/// From str or bytes.
std::string to_source_text(nb::handle source);
/// From a str alone. `what` is for the error.
std::string to_name(nb::handle name, std::string_view what);

std::vector<std::string> to_names(nb::handle names, std::string_view what);

/// The keywords whose values go to to_compile_options.
#define KERNLET_COMPILE_KEYWORDS                                                                \
  nb::kw_only(), nb::arg("options").none() = nb::tuple(),                                       \
                 nb::arg("include_dirs").none() = nb::tuple(), nb::arg("defines") = nb::none(), \
                 nb::arg("compiler") = "auto"

CompileOptions to_compile_options(nb::handle options, nb::handle include_dirs, nb::handle defines,
                                  nb::handle compiler);

/// Tells the core where this interpreter keeps packages, NVIDIA's wheels among them.
void add_python_toolchain_roots();

}  // namespace kernlet::python
