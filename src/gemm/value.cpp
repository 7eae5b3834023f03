#include "kernlet/gemm/value.h"

#include <cmath>

#include "base/text.h"
#include "expr/term.h"
#include "kernlet/base/error.h"

namespace kernlet::gemm {
namespace {

detail::expr::TermPtr not_too_deep(detail::expr::TermPtr term) {
  constexpr std::size_t kDeepest = 2000;
  if (term->depth <= kDeepest) return term;
  throw ArgumentValueError(detail::cat("An epilogue is at most ", kDeepest,
                                       " operations deep. Write a kernel for this one."));
}

}  // namespace

Value::Value(double constant) : term_(detail::expr::constant(constant)) {}

Value Value::apply(std::string_view operation, std::vector<Value> inputs) {
  std::vector<detail::expr::TermPtr> terms;
  terms.reserve(inputs.size());
  for (Value& input : inputs) terms.push_back(std::move(input.term_));
  return Value(not_too_deep(detail::expr::make_term(operation, std::move(terms))));
}

Value Value::reduce(std::string_view operation, const Value& x, std::optional<int> axis,
                    bool keepdims) {
  using detail::expr::Axes;
  if (axis && axis != -1 && axis != -2) {
    throw ArgumentValueError(detail::cat(
        operation, ": axis is -1 for the columns, -2 for the rows, or None for both, got ", *axis,
        ". It counts from the end, since a batch's axes come first."));
  }
  const Axes axes = !axis ? Axes::Both : axis == -1 ? Axes::Columns : Axes::Rows;
  return Value(not_too_deep(detail::expr::reduce(operation, x.term_, axes, keepdims)));
}

Value softplus(const Value& x, double beta, double threshold) {
  if (beta == 1) return where(x > threshold, x, log1p(exp(x)));
  return where(x * beta > threshold, x, log1p(exp(x * beta)) / beta);
}

Value cast(const Value& x, DType dtype) {
  if (dtype == DType::Float32 || dtype == DType::Float64) return x;
  if (dtype == DType::Bool) return x != 0;
  if (is_real_float(dtype)) return Value::apply(detail::cat("to_", name_of(dtype)), {x});
  if (!is_integral(dtype)) {
    throw ArgumentTypeError(detail::cat(
        "cast: expected a real floating-point, integer or bool dtype, got ", name_of(dtype), '.'));
  }
  Value whole = Value::apply("trunc", {x});
  if (dtype == DType::Int64) return whole;
  if (dtype == DType::Uint64) return maximum(whole, 0);
  const int bits = 8 * static_cast<int>(size_of(dtype));
  const double end = std::ldexp(1, is_signed_integer(dtype) ? bits - 1 : bits);
  return clamp(whole, is_signed_integer(dtype) ? -end : 0, end - 1);
}

}  // namespace kernlet::gemm
