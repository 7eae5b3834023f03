#pragma once

#include <cstddef>
#include <map>
#include <tuple>
#include <vector>

#include "expr/operations.h"
#include "expr/shape.h"

namespace kernlet::detail::expr {

/// A node's position in its graph.
using NodeId = std::size_t;

struct Node {
  const Operation* operation;
  /// Earlier nodes.
  std::vector<NodeId> inputs{};
  /// A constant's value, or an input's position.
  double value = 0;
  /// A pointwise node's inputs have its shape. So an operand has a node for each shape that it is
  /// broadcast to.
  Shape shape{};

  Type type() const { return operation->result; }
  Kind kind() const { return operation->kind; }
  bool is(std::string_view name) const { return operation->name == name; }
  bool is_input() const { return operation == &kInput; }
  std::size_t position() const { return static_cast<std::size_t>(value); }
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
  const Node& operator[](NodeId id) const { return nodes_[id]; }
  const std::vector<NodeId>& results() const { return results_; }
  const std::vector<NodeId>& reductions() const { return reductions_; }
  /// The nodes that are not leaves.
  std::size_t operation_count() const { return operation_count_; }
  /// About how many plain instructions one item takes.
  int instructions() const { return instructions_; }
  /// Whether it has one result, each item of which comes from the same item of the inputs alone.
  bool is_pointwise() const { return is_pointwise_ && results_.size() == 1; }

  /// For each node, whether one of `roots` is computed from it. The search does not go past a node
  /// that `stops` marks.
  std::vector<bool> ancestors(const std::vector<NodeId>& roots,
                              const std::vector<bool>& stops = {}) const;

  /// The same graph without the unused inputs from `first` on. Their old positions go in `kept`.
  Graph without_unused_inputs(std::size_t first, std::vector<std::size_t>& kept) const;

 private:
  std::size_t input_count_;
  std::vector<Node> nodes_;
  std::vector<NodeId> results_;
  std::vector<NodeId> reductions_;
  /// Values are compared by their bits, so that -0 and NaN keep theirs.
  std::map<std::tuple<std::string_view, std::vector<NodeId>, std::uint64_t, Shape>, NodeId>
      distinct_;
  std::size_t operation_count_ = 0;
  int instructions_ = 0;
  bool is_pointwise_ = true;
};

}  // namespace kernlet::detail::expr
