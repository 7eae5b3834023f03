#include "expr/integers.h"

#include <algorithm>
#include <cmath>
#include <span>

namespace kernlet::detail::expr {

Integers::Integers(const Graph& graph, const std::vector<bool>& inputs) {
  for (const Node& node : graph.nodes()) {
    const auto values = std::span(node.inputs).subspan(node.is("where") ? 1 : 0);
    bool is_integer = std::ranges::all_of(values, [&](NodeId id) { return possible[id]; });
    if (node.is_input()) {
      is_integer = inputs[node.position()];
    } else if (node.kind() == Kind::Leaf) {
      is_integer = std::abs(node.value) <= 0x1p53 && node.value == std::trunc(node.value);
    } else if (node.kind() != Kind::Index && node.kind() != Kind::Shuffle) {
      is_integer &= !node.operation->integer_code.empty();
    }
    const bool has_index = node.kind() == Kind::Index ||
                           std::ranges::any_of(values, [&](NodeId id) { return used[id]; });
    used.push_back(is_integer && has_index);
    possible.push_back(is_integer && node.type() != Type::Bool);
  }
}

}  // namespace kernlet::detail::expr
