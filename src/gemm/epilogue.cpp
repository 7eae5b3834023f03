#include "kernlet/gemm/epilogue.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <tuple>

#include "base/text.h"
#include "expr/print.h"
#include "kernlet/base/error.h"

namespace kernlet::gemm {

using detail::cat;
namespace expr = detail::expr;

namespace {

constexpr std::size_t kDeepest = 2000;
constexpr std::size_t kMostOperations = 4096;

}  // namespace

// Values form a tree that belongs to no epilogue. Tracing copies what the result uses into a graph.
struct Value::Node {
  const expr::Operation* operation;
  std::vector<Value> inputs{};
  double value = 0;
  std::size_t depth = 0;
};

Value::Value(double constant)
    : node_(std::make_shared<const Node>(
          Node{.operation = &expr::kConstant, .value = static_cast<float>(constant)})) {}

Value Value::apply(std::string_view name, std::vector<Value> inputs) {
  const expr::Operation& operation = expr::operation_named(name);
  if (inputs.size() != operation.arity) {
    throw ArgumentTypeError(cat(name, " takes ", detail::counted(operation.arity, "value"),
                                ", got ", inputs.size(), '.'));
  }
  std::size_t depth = 0;
  for (const Value& input : inputs) depth = std::max(depth, input.node_->depth + 1);
  if (depth > kDeepest) {
    throw ArgumentValueError(
        cat("An epilogue is at most ", kDeepest, " operations deep. Write a kernel for this one."));
  }
  return Value(std::make_shared<const Node>(Node{&operation, std::move(inputs), 0, depth}));
}

Epilogue::Epilogue() : Epilogue("matmul", {}, [](std::span<const Value> x) { return x[0]; }) {}

Epilogue::Epilogue(std::string name, std::vector<std::string> operands,
                   const std::function<Value(std::span<const Value>)>& function, int weights)
    : name_(std::move(name)), operands_(std::move(operands)), weights_(weights) {
  if (weights != 1 && weights != 2)
    throw ArgumentValueError(cat(name_, ": weights is 1 or 2, got ", weights, '.'));
  if (operands_.size() + weights > kMostOperands + 1) {
    throw ArgumentValueError(cat(name_, ": an epilogue takes at most ", kMostOperands + 1 - weights,
                                 " operands, got ", operands_.size(),
                                 ". Combine some of them first."));
  }
  std::vector<Value> inputs;
  inputs.reserve(weights + operands_.size());
  for (std::size_t i = 0; i < weights + operands_.size(); ++i) {
    inputs.push_back(Value(std::make_shared<const Value::Node>(
        Value::Node{.operation = &expr::kInput, .value = static_cast<double>(i)})));
  }

  expr::Graph graph(inputs.size());
  std::map<const Value::Node*, expr::NodeId> visited;
  const std::function<expr::NodeId(const Value&)> visit = [&](const Value& value) {
    const Value::Node& node = *value.node_;
    if (const auto found = visited.find(&node); found != visited.end()) return found->second;
    if (node.operation == &expr::kInput &&
        std::ranges::find(inputs, value.node_, &Value::node_) == inputs.end()) {
      throw ArgumentValueError(
          cat(name_, " uses a value that was kept from another epilogue. Pass it as an operand."));
    }
    expr::Node copy{node.operation, {}, node.value};
    for (const Value& input : node.inputs) copy.inputs.push_back(visit(input));
    const expr::NodeId id = graph.add(std::move(copy));
    if (graph.operation_count() > kMostOperations) {
      throw ArgumentValueError(cat(name_, ": an epilogue has at most ", kMostOperations,
                                   " operations. Write a kernel for this one."));
    }
    return visited[&node] = id;
  };
  graph.add_result(visit(function(inputs)));

  for (const expr::Node& node : graph.nodes())
    steps_.push_back({std::string(node.operation->name), node.inputs, node.value});
  // A multiprocessor issues 128 instructions a clock, and an item's store takes about four.
  clocks_per_item_ = (4 + graph.instructions()) / 128.0;
  graph_ = std::make_shared<const expr::Graph>(std::move(graph));
}

std::vector<std::string> Epilogue::unnamed_operands(std::size_t inputs, int weights) {
  if (std::cmp_less(inputs, weights))
    throw ArgumentTypeError(
        "An epilogue takes an accumulator for each of its weights. Add a parameter.");
  return std::vector<std::string>(inputs - std::max(weights, 0));
}

std::string Epilogue::device_function() const { return expr::device_function(*graph_); }

}  // namespace kernlet::gemm
