#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "kernlet/gemm/value.h"

namespace kernlet::detail {
struct Expression;
}

namespace kernlet::gemm {

/// What becomes of each item of a GEMM's result: an expression of the accumulator and some
/// operands.
class Epilogue {
 public:
  static constexpr std::size_t kMostOperands = 16;
  static constexpr std::size_t kMostResults = 8;
  static constexpr std::size_t kMostReductions = 8;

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
  /// The same with several results.
  Epilogue(std::string name, std::vector<std::string> operands,
           const std::function<std::vector<Value>(std::span<const Value>)>& function,
           int weights = 1);

  /// From a function of Values: [](Value acc, Value bias) { return gelu(acc + bias); }
  /// It may also give a tuple, pair or array of them.
  template <class Function>
    requires(!std::same_as<Function, Epilogue>)
  explicit Epilogue(const Function& function, int weights = 1)
      : Epilogue(trace(std::function(function), weights)) {}

  const std::string& name() const { return name_; }
  const std::vector<std::string>& operands() const { return operands_; }
  /// How many matrices A is multiplied by.
  int weights() const { return weights_; }
  std::size_t result_count() const;
  /// Equal steps appear once, and unused ones not at all. With one result, that is the last.
  const std::vector<Step>& steps() const { return steps_; }
  /// As the device code that every engine compiles. For one pointwise result that is a function,
  /// float apply(float x0, ...).
  std::string device_function() const;
  /// Roughly what a multiprocessor spends to compute and store an item. It weighs on the choice of
  /// tile.
  double clocks_per_item() const { return clocks_per_item_; }

  /// Internal: its graph. An epilogue that kernlet derives may have more operands and results.
  const detail::Expression& expression() const { return *expression_; }
  Epilogue(std::string name, std::vector<std::string> operands, int weights,
           std::shared_ptr<const detail::Expression> expression);

 private:
  template <class Result, class... Inputs>
  static Epilogue trace(const std::function<Result(Inputs...)>& function, int weights) {
    static_assert(sizeof...(Inputs) > 0, "an epilogue takes the accumulator first");
    return {"epilogue", unnamed_operands(sizeof...(Inputs), weights),
            [&](std::span<const Value> inputs) {
              return [&]<std::size_t... kIndices>(std::index_sequence<kIndices...>) {
                return listed(function(inputs[kIndices]...));
              }(std::index_sequence_for<Inputs...>{});
            },
            weights};
  }
  static std::vector<Value> listed(const Value& result) { return {result}; }
  static std::vector<Value> listed(std::vector<Value> results) { return results; }
  template <class Tuple>
    requires(std::tuple_size<Tuple>::value > 0)
  static std::vector<Value> listed(const Tuple& results) {
    return std::apply([](const auto&... result) { return std::vector<Value>{result...}; }, results);
  }
  static std::vector<std::string> unnamed_operands(std::size_t inputs, int weights);

  std::string name_;
  std::vector<std::string> operands_;
  int weights_ = 1;
  std::vector<Step> steps_;
  double clocks_per_item_ = 0;
  std::shared_ptr<const detail::Expression> expression_;
};

}  // namespace kernlet::gemm
