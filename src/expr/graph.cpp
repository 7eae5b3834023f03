#include "expr/graph.h"

#include <bit>

namespace kernlet::detail::expr {

NodeId Graph::add(Node node) {
  const auto [entry, is_new] = distinct_.try_emplace(
      {node.operation->name, node.inputs, std::bit_cast<std::uint64_t>(node.value), node.shape},
      nodes_.size());
  if (!is_new) return entry->second;
  operation_count_ += !node.inputs.empty();
  is_pointwise_ &=
      (node.kind() == Kind::Leaf || node.kind() == Kind::Pointwise) && node.shape == Shape{};
  if (node.kind() == Kind::Reduction) {
    reductions_.push_back(entry->second);
    instructions_ += node.operation->instructions;
  } else if (!node.shape.is_reduced()) {
    instructions_ += (node.operation->instructions * node.shape.items_per_pair() + 1) / 2;
  }
  nodes_.push_back(std::move(node));
  return entry->second;
}

std::vector<bool> Graph::ancestors(const std::vector<NodeId>& roots,
                                   const std::vector<bool>& stops) const {
  std::vector<bool> reached(nodes_.size());
  for (const NodeId root : roots) reached[root] = true;
  for (NodeId id = nodes_.size(); id-- > 0;) {
    if (!reached[id] || (!stops.empty() && stops[id])) continue;
    for (const NodeId input : nodes_[id].inputs) reached[input] = true;
  }
  return reached;
}

Graph Graph::without_unused_inputs(std::size_t first, std::vector<std::size_t>& kept) const {
  std::map<std::size_t, std::size_t> positions;
  for (const Node& node : nodes_) {
    if (node.is_input() && node.position() >= first) positions[node.position()];
  }
  kept.clear();
  for (auto& [old, now] : positions) {
    now = first + kept.size();
    kept.push_back(old);
  }
  Graph compact(first + kept.size());
  for (Node node : nodes_) {
    if (node.is_input() && node.position() >= first)
      node.value = static_cast<double>(positions[node.position()]);
    compact.add(std::move(node));
  }
  compact.results_ = results_;
  return compact;
}

}  // namespace kernlet::detail::expr
