#pragma once

#include <string>

#include "expr/graph.h"

namespace kernlet::detail::expr {

/// A pointwise graph as a static member function, `float apply(float x0, ...)`.
///
/// The key of a stored tuned plan covers this text. So it must stay the same for every epilogue
/// that a release could express.
std::string device_function(const Graph& graph);

/// Any graph as the static member functions that epilogue/compound.cuh describes. A result's slot
/// is its position, and the reductions' slots follow. The two lists say which inputs and results
/// are integers.
std::string compound_functions(const Graph& graph, const std::vector<bool>& integer_inputs,
                               const std::vector<bool>& integer_results);

}  // namespace kernlet::detail::expr
