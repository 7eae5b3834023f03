#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "kernlet/base/dtype.h"

namespace kernlet::detail::expr {
struct Term;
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
  /// A reduction by its name, such as "sum". The axis is -1, -2, or none for both.
  static Value reduce(std::string_view operation, const Value& x, std::optional<int> axis,
                      bool keepdims);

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

  explicit Value(std::shared_ptr<const detail::expr::Term> term) : term_(std::move(term)) {}

  std::shared_ptr<const detail::expr::Term> term_;
};

inline Value where(const Value& condition, const Value& a, const Value& b) {
  return Value::apply("where", {condition, a, b});
}
inline Value minimum(const Value& a, const Value& b) { return Value::apply("minimum", {a, b}); }
inline Value maximum(const Value& a, const Value& b) { return Value::apply("maximum", {a, b}); }
inline Value clamp(const Value& x, const Value& low, const Value& high) {
  return Value::apply("clamp_max", {Value::apply("clamp_min", {x, low}), high});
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
inline Value sin(const Value& x) { return Value::apply("sin", {x}); }
inline Value cos(const Value& x) { return Value::apply("cos", {x}); }
inline Value erf(const Value& x) { return Value::apply("erf", {x}); }
inline Value exp2(const Value& x) { return Value::apply("exp2", {x}); }
inline Value log1p(const Value& x) { return Value::apply("log1p", {x}); }
inline Value floor(const Value& x) { return Value::apply("floor", {x}); }
/// Halves go to the even neighbour.
inline Value round(const Value& x) { return Value::apply("round", {x}); }
/// log(1 + exp(beta * x)) / beta, or x where beta * x is above the threshold.
Value softplus(const Value& x, double beta = 1, double threshold = 20);
/// `x` as that dtype would hold it. FP8 and integers saturate, and integers round toward zero.
Value cast(const Value& x, DType dtype);

/// The item's indices. They stay exact through +, -, * and comparisons with integers.
inline Value row() { return Value::apply("row", {}); }
inline Value column() { return Value::apply("column", {}); }

/// The even and the odd columns, each half as wide.
inline std::pair<Value, Value> pairs(const Value& x) {
  return {Value::apply("even", {x}), Value::apply("odd", {x})};
}
inline Value interleave(const Value& even, const Value& odd) {
  return Value::apply("interleave", {even, odd});
}

// A reduced value may meet numbers and others like it, and be a result.
inline Value sum(const Value& x, std::optional<int> axis, bool keepdims = false) {
  return Value::reduce("sum", x, axis, keepdims);
}
inline Value amax(const Value& x, std::optional<int> axis, bool keepdims = false) {
  return Value::reduce("amax", x, axis, keepdims);
}
inline Value amin(const Value& x, std::optional<int> axis, bool keepdims = false) {
  return Value::reduce("amin", x, axis, keepdims);
}
inline Value logsumexp(const Value& x, std::optional<int> axis, bool keepdims = false) {
  return Value::reduce("logsumexp", x, axis, keepdims);
}

}  // namespace kernlet::gemm
