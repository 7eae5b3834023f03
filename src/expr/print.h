#pragma once

#include <string>

#include "expr/graph.h"

namespace kernlet::detail::expr {

/// The graph's first result as a static member function, `float apply(float x0, ...)`.
///
/// The key of a stored tuned plan covers this text. So it must stay the same for every epilogue
/// that a release could express.
std::string device_function(const Graph& graph);

}  // namespace kernlet::detail::expr
