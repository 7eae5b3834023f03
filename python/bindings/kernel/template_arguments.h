#pragma once

#include <vector>

#include "bindings/objects.h"
#include "kernlet/launch/kernel.h"

namespace kernlet::python {

/// From the arguments of Kernel.specialize.
std::vector<TemplateArgument> to_template_arguments(const nb::args& objects);

}  // namespace kernlet::python
