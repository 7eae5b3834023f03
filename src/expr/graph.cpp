#include "expr/graph.h"

#include <bit>

namespace kernlet::detail::expr {

NodeId Graph::add(Node node) {
  const auto [entry, is_new] = distinct_.try_emplace(
      {node.operation->name, node.inputs, std::bit_cast<std::uint64_t>(node.value)}, nodes_.size());
  if (is_new) {
    operation_count_ += !node.inputs.empty();
    instructions_ += node.operation->instructions;
    nodes_.push_back(std::move(node));
  }
  return entry->second;
}

}  // namespace kernlet::detail::expr
