#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace kernlet::detail::expr {
class Graph;
}

namespace kernlet::gemm {

/// A float32 inside an epilogue. Using it computes nothing, and records a step of an expression.
/// A comparison gives 1 or 0, and any value but 0 counts as true.
class Value {
 public:
  /// A constant.
  Value(double constant);

  /// An operation by its name, such as "add" or "relu". Throws ArgumentValueError for an unknown
  /// one.
  static Value apply(std::string_view operation, std::vector<Value> inputs);

  friend Value operator+(const Value& a, const Value& b) { return apply("add", {a, b}); }
  friend Value operator-(const Value& a, const Value& b) { return apply("subtract", {a, b}); }
  friend Value operator*(const Value& a, const Value& b) { return apply("multiply", {a, b}); }
  friend Value operator/(const Value& a, const Value& b) { return apply("divide", {a, b}); }
  friend Value operator-(const Value& a) { return apply("negative", {a}); }
  friend Value operator<(const Value& a, const Value& b) { return apply("less", {a, b}); }
  friend Value operator<=(const Value& a, const Value& b) { return apply("less_equal", {a, b}); }
  friend Value operator>(const Value& a, const Value& b) { return b < a; }
  friend Value operator>=(const Value& a, const Value& b) { return b <= a; }
  friend Value operator==(const Value& a, const Value& b) { return apply("equal", {a, b}); }
  friend Value operator!=(const Value& a, const Value& b) { return !(a == b); }
  friend Value operator&&(const Value& a, const Value& b) { return apply("and", {a, b}); }
  friend Value operator||(const Value& a, const Value& b) { return apply("or", {a, b}); }
  friend Value operator!(const Value& a) { return a == 0; }

 private:
  friend class Epilogue;
  struct Node;

  explicit Value(std::shared_ptr<const Node> node) : node_(std::move(node)) {}

  std::shared_ptr<const Node> node_;
};

inline Value where(const Value& condition, const Value& a, const Value& b) {
  return Value::apply("where", {condition, a, b});
}
inline Value minimum(const Value& a, const Value& b) { return Value::apply("minimum", {a, b}); }
inline Value maximum(const Value& a, const Value& b) { return Value::apply("maximum", {a, b}); }
inline Value clamp(const Value& x, const Value& low, const Value& high) {
  return minimum(maximum(x, low), high);
}
inline Value pow(const Value& x, const Value& exponent) {
  return Value::apply("power", {x, exponent});
}
inline Value abs(const Value& x) { return Value::apply("abs", {x}); }
inline Value exp(const Value& x) { return Value::apply("exp", {x}); }
inline Value log(const Value& x) { return Value::apply("log", {x}); }
inline Value sqrt(const Value& x) { return Value::apply("sqrt", {x}); }
inline Value rsqrt(const Value& x) { return Value::apply("rsqrt", {x}); }
inline Value tanh(const Value& x) { return Value::apply("tanh", {x}); }
inline Value sigmoid(const Value& x) { return Value::apply("sigmoid", {x}); }
inline Value relu(const Value& x) { return Value::apply("relu", {x}); }
inline Value silu(const Value& x) { return Value::apply("silu", {x}); }
inline Value gelu(const Value& x) { return Value::apply("gelu", {x}); }
inline Value gelu_tanh(const Value& x) { return Value::apply("gelu_tanh", {x}); }

/// What becomes of each item of a GEMM's result: an expression of the accumulator and some
/// operands.
class Epilogue {
 public:
  static constexpr std::size_t kMostOperands = 16;

  /// One step of the expression. Its inputs are earlier steps.
  struct Step {
    std::string operation;  ///< Also "input" and "constant".
    std::vector<std::size_t> inputs;
    double value;  ///< A constant, or an input's position, with the accumulators first.
  };

  /// The identity, for a plain matmul.
  Epilogue();

  /// Calls `function` once, with an accumulator for each of 1 or 2 `weights`, and a Value for each
  /// operand. `name` and `operands` are for messages.
  Epilogue(std::string name, std::vector<std::string> operands,
           const std::function<Value(std::span<const Value>)>& function, int weights = 1);

  /// From a function of Values: [](Value acc, Value bias) { return gelu(acc + bias); }
  template <class Function>
    requires(!std::same_as<Function, Epilogue>)
  explicit Epilogue(const Function& function, int weights = 1)
      : Epilogue(trace(std::function(function), weights)) {}

  const std::string& name() const { return name_; }
  const std::vector<std::string>& operands() const { return operands_; }
  /// How many matrices A is multiplied by.
  int weights() const { return weights_; }
  /// The last is the result. Equal steps appear once, and unused ones not at all.
  const std::vector<Step>& steps() const { return steps_; }
  /// As a device function, float apply(float x0, ...), which every engine compiles.
  std::string device_function() const;
  /// Roughly what a multiprocessor spends to compute and store an item. It weighs on the choice of
  /// tile.
  double clocks_per_item() const { return clocks_per_item_; }

 private:
  template <class Result, class... Inputs>
  static Epilogue trace(const std::function<Result(Inputs...)>& function, int weights) {
    static_assert(sizeof...(Inputs) > 0, "an epilogue takes the accumulator first");
    return {"epilogue", unnamed_operands(sizeof...(Inputs), weights),
            [&](std::span<const Value> inputs) {
              return [&]<std::size_t... kIndices>(std::index_sequence<kIndices...>) -> Value {
                return function(inputs[kIndices]...);
              }(std::index_sequence_for<Inputs...>{});
            },
            weights};
  }
  static std::vector<std::string> unnamed_operands(std::size_t inputs, int weights);

  std::string name_;
  std::vector<std::string> operands_;
  int weights_ = 1;
  std::vector<Step> steps_;
  double clocks_per_item_ = 0;
  std::shared_ptr<const detail::expr::Graph> graph_;
};

}  // namespace kernlet::gemm
