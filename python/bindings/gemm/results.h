#pragma once

#include <span>

#include "bindings/objects.h"
#include "kernlet/launch/argument.h"

// New arrays for a call's results, of the same library and place as an input. `read` is that input
// as an argument.
namespace kernlet::python {

nb::object new_result(nb::handle like, const Argument& read, std::span<const std::int64_t> shape,
                      DType dtype);

/// After the launch: what the caller gets for a new array.
nb::object finish_result(nb::handle like, const nb::object& array);

}  // namespace kernlet::python
