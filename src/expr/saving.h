#pragma once

#include <optional>
#include <span>

#include "expr/graph.h"
#include "kernlet/base/dtype.h"

// Chooses what the forward pass stores for the backward pass.
namespace kernlet::detail::expr {

struct SavedValue {
  NodeId node;
  DType dtype;
  /// The result that holds it already, if one does.
  std::optional<std::size_t> result;
};

/// The fewest bytes from which, with the operands, each of `needed` can be computed again.
/// `results` are the results' dtypes, and `usual` is that of a saved matrix.
std::vector<SavedValue> choose_saved(const Graph& graph, std::size_t accumulators,
                                     const std::vector<NodeId>& needed,
                                     std::span<const DType> results, DType usual);

}  // namespace kernlet::detail::expr
