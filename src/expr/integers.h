#pragma once

#include "expr/graph.h"

namespace kernlet::detail::expr {

/// Which nodes are computed as 64-bit integers. A float32 holds only 24 bits of a row or a column,
/// so arithmetic on those stays in integers for as long as all that it meets is one.
struct Integers {
  /// `inputs` says which of the graph's inputs are integers.
  Integers(const Graph& graph, const std::vector<bool>& inputs);

  /// Whether the node can be computed in integers.
  std::vector<bool> possible;
  /// Whether it is, since it also comes from an index. A comparison of such values is marked too.
  std::vector<bool> used;
};

}  // namespace kernlet::detail::expr
