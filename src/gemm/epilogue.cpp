#include "kernlet/gemm/epilogue.h"

#include <algorithm>
#include <atomic>

#include "base/text.h"
#include "expr/print.h"
#include "expr/term.h"
#include "gemm/expression.h"
#include "kernlet/base/error.h"

namespace kernlet::gemm {

using detail::cat;
namespace expr = detail::expr;

namespace {

constexpr std::size_t kMostOperations = 4096;

void check_inputs(const std::string& name, int weights, std::size_t operands, std::size_t most) {
  if (weights != 1 && weights != 2)
    throw ArgumentValueError(cat(name, ": weights is 1 or 2, got ", weights, '.'));
  if (operands + weights <= most + 1) return;
  throw ArgumentValueError(cat(name, ": an epilogue takes at most ", most + 1 - weights,
                               " operands, got ", operands, ". Combine some of them first."));
}

void check_outputs(const std::string& name, const expr::Graph& graph, bool is_derived) {
  const std::size_t results = is_derived ? detail::kMostOutputs : Epilogue::kMostResults;
  const std::size_t reductions = is_derived ? detail::kMostReductions : Epilogue::kMostReductions;
  if (graph.results().empty() || graph.results().size() > results) {
    throw ArgumentValueError(cat(name, ": an epilogue gives from 1 to ", results, " results, got ",
                                 graph.results().size(), ". Compute any others in a second call."));
  }
  if (graph.reductions().size() > reductions) {
    throw ArgumentValueError(cat(name, ": an epilogue has at most ", reductions,
                                 " reductions, got ", graph.reductions().size(),
                                 ". Compute the others in a second call."));
  }
}

}  // namespace

Epilogue::Epilogue() : Epilogue("matmul", {}, [](std::span<const Value> x) { return x[0]; }) {}

Epilogue::Epilogue(std::string name, std::vector<std::string> operands,
                   const std::function<Value(std::span<const Value>)>& function, int weights)
    : Epilogue(
          std::move(name), std::move(operands),
          [&](std::span<const Value> inputs) { return listed(function(inputs)); }, weights) {}

Epilogue::Epilogue(std::string name, std::vector<std::string> operands,
                   const std::function<std::vector<Value>(std::span<const Value>)>& function,
                   int weights) {
  check_inputs(name, weights, operands.size(), kMostOperands);
  static std::atomic<std::uint64_t> traces;
  const std::uint64_t trace = ++traces;
  std::vector<Value> inputs;
  inputs.reserve(weights + operands.size());
  for (std::size_t i = 0; i < weights + operands.size(); ++i) {
    const expr::TermPtr input = expr::input(i, trace);
    inputs.push_back(Value(std::cmp_less(i, weights) ? expr::at_width(input, 0) : input));
  }
  std::vector<expr::TermPtr> results;
  for (const Value& result : function(inputs)) results.push_back(result.term_);
  auto expression = std::make_shared<const detail::Expression>(
      expr::lower(name, inputs.size(), results, trace, kMostOperations), detail::Author::User);
  *this = {std::move(name), std::move(operands), weights, std::move(expression)};
}

Epilogue::Epilogue(std::string name, std::vector<std::string> operands, int weights,
                   std::shared_ptr<const detail::Expression> expression)
    : name_(std::move(name)),
      operands_(std::move(operands)),
      weights_(weights),
      expression_(std::move(expression)) {
  const expr::Graph& graph = expression_->graph;
  const bool is_derived = expression_->author != detail::Author::User;
  check_inputs(name_, weights, operands_.size(),
               is_derived ? detail::kMostOperands - 2 : kMostOperands);
  check_outputs(name_, graph, is_derived);
  for (const expr::Node& node : graph.nodes())
    steps_.push_back({std::string(node.operation->name), node.inputs, node.value});
  // A multiprocessor issues 128 instructions a clock, and an item's store takes about four.
  int instructions = graph.instructions();
  for (const auto& result : expression_->usage.results)
    instructions += result.shape.is_reduced() ? 0 : 2 * result.shape.items_per_pair();
  clocks_per_item_ = instructions / 128.0;
}

std::size_t Epilogue::result_count() const { return expression_->graph.results().size(); }

std::vector<std::string> Epilogue::unnamed_operands(std::size_t inputs, int weights) {
  if (std::cmp_less(inputs, weights))
    throw ArgumentTypeError(
        "An epilogue takes an accumulator for each of its weights. Add a parameter.");
  return std::vector<std::string>(inputs - std::max(weights, 0));
}

std::string Epilogue::device_function() const {
  const expr::Graph& graph = expression_->graph;
  if (graph.is_pointwise()) return expr::device_function(graph);
  return expr::compound_functions(graph, std::vector(graph.input_count(), false),
                                  std::vector(result_count(), false));
}

}  // namespace kernlet::gemm
