#pragma once

#include <span>
#include <string>

#include "expr/graph.h"

namespace kernlet::detail::expr {

/// A Node as it is stored, which may be damaged.
struct StoredNode {
  std::string operation;
  std::vector<NodeId> inputs;
  double value;
  Shape shape;
};

/// Builds the graph again with the checks of a trace. Throws an argument error if it fails one.
Graph replay(std::string_view name, std::size_t input_count, std::span<const StoredNode> nodes,
             std::span<const NodeId> results);

}  // namespace kernlet::detail::expr
