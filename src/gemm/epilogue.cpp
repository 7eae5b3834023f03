#include "kernlet/gemm/epilogue.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <tuple>

#include "base/text.h"
#include "kernlet/base/error.h"

namespace kernlet::gemm {

using detail::cat;

namespace {

struct Operation {
  std::string_view name;
  std::size_t arity;
  /// $0, $1 and $2 are the inputs.
  std::string_view code;
  /// In plain instructions, of which a multiprocessor does 128 a clock.
  int cost = 1;
};

constexpr Operation kOperations[] = {
    {"add", 2, "$0 + $1"},
    {"subtract", 2, "$0 - $1"},
    {"multiply", 2, "$0 * $1"},
    {"divide", 2, "$0 / $1", 10},
    {"power", 2, "$1 == 2 ? $0 * $0 : $1 == 3 ? $0 * $0 * $0 : powf($0, $1)", 2},
    {"negative", 1, "-$0"},
    {"less", 2, "$0 < $1"},
    {"less_equal", 2, "$0 <= $1"},
    {"equal", 2, "$0 == $1"},
    {"and", 2, "$0 != 0 && $1 != 0"},
    {"or", 2, "$0 != 0 || $1 != 0"},
    {"where", 3, "$0 != 0 ? $1 : $2"},
    {"minimum", 2, "gemm::minimum($0, $1)"},
    {"maximum", 2, "gemm::maximum($0, $1)"},
    {"abs", 1, "fabsf($0)"},
    {"exp", 1, "expf($0)", 10},
    {"log", 1, "logf($0)", 20},
    {"sqrt", 1, "sqrtf($0)", 10},
    {"rsqrt", 1, "rsqrtf($0)", 8},
    {"tanh", 1, "tanhf($0)", 20},
    {"sigmoid", 1, "gemm::sigmoid($0)", 16},
    {"relu", 1, "gemm::maximum($0, 0)"},
    {"silu", 1, "$0 * gemm::sigmoid($0)", 16},
    {"gelu", 1, "gemm::gelu($0)", 30},
    {"gelu_tanh", 1, "gemm::gelu_tanh($0)", 16},
};

constexpr std::size_t kDeepest = 2000;
constexpr std::size_t kMostOperations = 4096;

const Operation& operation_named(std::string_view name) {
  const auto* found = std::ranges::find(kOperations, name, &Operation::name);
  if (found != std::end(kOperations)) return *found;
  throw ArgumentValueError(cat("An epilogue has no operation '", name, "'. Check the spelling."));
}

/// The shortest digits that give the same float, or its bits.
std::string literal(float value) {
  if (!std::isfinite(value)) return cat("__uint_as_float(", std::bit_cast<unsigned>(value), "U)");
  const std::string digits = cat(value);
  return cat(digits, digits.find_first_of(".e") == std::string::npos ? ".0F" : "F");
}

}  // namespace

struct Value::Node {
  std::string_view operation;
  std::vector<Value> inputs{};
  double value = 0;
  std::size_t depth = 0;
};

Value::Value(double constant)
    : node_(std::make_shared<const Node>(
          Node{.operation = "constant", .value = static_cast<float>(constant)})) {}

Value Value::apply(std::string_view name, std::vector<Value> inputs) {
  const Operation& operation = operation_named(name);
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
  return Value(std::make_shared<const Node>(Node{operation.name, std::move(inputs), 0, depth}));
}

Epilogue::Epilogue() : name_("matmul"), steps_{{"input", {}, 0}} {}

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
        Value::Node{.operation = "input", .value = static_cast<double>(i)})));
  }

  std::map<const Value::Node*, std::size_t> visited;
  std::map<std::tuple<std::string, std::vector<std::size_t>, std::uint64_t>, std::size_t> distinct;
  std::size_t operations = 0;
  const std::function<std::size_t(const Value&)> visit = [&](const Value& value) {
    const Value::Node& node = *value.node_;
    if (const auto found = visited.find(&node); found != visited.end()) return found->second;
    if (node.operation == "input" &&
        std::ranges::find(inputs, value.node_, &Value::node_) == inputs.end()) {
      throw ArgumentValueError(
          cat(name_, " uses a value that was kept from another epilogue. Pass it as an operand."));
    }
    Step step{std::string(node.operation), {}, node.value};
    for (const Value& input : node.inputs) step.inputs.push_back(visit(input));
    const auto [entry, added] = distinct.try_emplace(
        {step.operation, step.inputs, std::bit_cast<std::uint64_t>(step.value)}, steps_.size());
    if (added) steps_.push_back(std::move(step));
    operations += added && !node.inputs.empty();
    if (operations > kMostOperations) {
      throw ArgumentValueError(cat(name_, ": an epilogue has at most ", kMostOperations,
                                   " operations. Write a kernel for this one."));
    }
    return visited[&node] = entry->second;
  };
  visit(function(inputs));
  for (const Step& step : steps_)
    clocks_per_item_ += step.inputs.empty() ? 0 : operation_named(step.operation).cost / 128.0;
}

std::vector<std::string> Epilogue::unnamed_operands(std::size_t inputs, int weights) {
  if (std::cmp_less(inputs, weights))
    throw ArgumentTypeError(
        "An epilogue takes an accumulator for each of its weights. Add a parameter.");
  return std::vector<std::string>(inputs - std::max(weights, 0));
}

std::string Epilogue::device_function() const {
  std::string text = "  __device__ static float apply(float x0";
  for (std::size_t i = 1; i < weights_ + operands_.size(); ++i) text += cat(", float x", i);
  text += ") {\n";
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    const Step& step = steps_[i];
    std::string code = step.operation == "input" ? cat('x', step.value)
                       : step.operation == "constant"
                           ? literal(static_cast<float>(step.value))
                           : std::string(operation_named(step.operation).code);
    for (std::size_t j = 0; j < step.inputs.size(); ++j)
      code = detail::replace_all(std::move(code), cat('$', j), cat('v', step.inputs[j]));
    text += cat("    const float v", i, " = ", code, ";\n");
  }
  return cat(text, "    return v", steps_.size() - 1, ";\n  }\n");
}

}  // namespace kernlet::gemm
