#pragma once

#include <cstddef>
#include <map>
#include <tuple>
#include <vector>

#include "expr/operations.h"

namespace kernlet::detail::expr {

/// A node's position in its graph.
using NodeId = std::size_t;

struct Node {
  const Operation* operation;
  /// Earlier nodes.
  std::vector<NodeId> inputs{};
  /// A constant's value, or an input's position.
  double value = 0;

  Type type() const { return operation->result; }
};

/// An epilogue's expression: typed nodes in topological order, of which some are results. Adding a
/// node that is there already gives the old one.
class Graph {
 public:
  /// The inputs are the accumulators, and then the operands.
  explicit Graph(std::size_t input_count) : input_count_(input_count) {}

  NodeId add(Node node);
  void add_result(NodeId node) { results_.push_back(node); }

  std::size_t input_count() const { return input_count_; }
  const std::vector<Node>& nodes() const { return nodes_; }
  const std::vector<NodeId>& results() const { return results_; }
  /// The nodes that are not leaves.
  std::size_t operation_count() const { return operation_count_; }
  /// About how many plain instructions one item takes.
  int instructions() const { return instructions_; }

 private:
  std::size_t input_count_;
  std::vector<Node> nodes_;
  std::vector<NodeId> results_;
  /// Values are compared by their bits, so that -0 and NaN keep theirs.
  std::map<std::tuple<std::string_view, std::vector<NodeId>, std::uint64_t>, NodeId> distinct_;
  std::size_t operation_count_ = 0;
  int instructions_ = 0;
};

}  // namespace kernlet::detail::expr
