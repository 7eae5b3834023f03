#include "kernlet/base/arithmetic.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "kernlet/base/error.h"

namespace kernlet {
namespace {

using detail::cat;
// Holds every value of every integer dtype.
__extension__ using Wide = __int128;

std::uint32_t width(DType dtype) { return dtype == DType::Bool ? 1 : 8 * size_of(dtype); }

Wide wide(const Scalar& integer) {
  return is_signed_integer(integer.dtype()) ? Wide{integer.to_int64()} : Wide{integer.bits()};
}

/// Exact: its significand has at least 64 bits.
long double exact(const Scalar& number) {
  return is_integral(number.dtype()) ? static_cast<long double>(wide(number)) : number.to_double();
}

void require_divisor(bool is_zero) {
  if (is_zero) throw DivisionByZeroError("Division by zero. Test the divisor first.");
}

[[noreturn]] void refuse(const char* operation, DType dtype, const char* remedy) {
  throw ArgumentTypeError(cat(operation, " is not defined for ", name_of(dtype), ". ", remedy));
}

std::uint64_t integer_power(Wide base, Wide exponent) {
  if (exponent < 0) {
    // The fraction is dropped, which leaves something only of 1 and -1.
    require_divisor(base == 0);
    if (base != 1 && base != -1) return 0;
    exponent = -exponent;
  }
  std::uint64_t result = 1;
  for (auto factor = static_cast<std::uint64_t>(base); exponent != 0; exponent /= 2) {
    if (exponent % 2 != 0) result *= factor;
    factor *= factor;
  }
  return result;
}

/// Modulo 2^64.
std::uint64_t integer_result(BinaryOp op, Wide a, Wide b) {
  const auto x = static_cast<std::uint64_t>(a);
  const auto y = static_cast<std::uint64_t>(b);
  switch (op) {
    case BinaryOp::Add:
      return x + y;
    case BinaryOp::Subtract:
      return x - y;
    case BinaryOp::Multiply:
      return x * y;
    case BinaryOp::Power:
      return integer_power(a, b);
    case BinaryOp::And:
      return x & y;
    case BinaryOp::Or:
      return x | y;
    case BinaryOp::Xor:
      return x ^ y;
    case BinaryOp::ShiftLeft:
    case BinaryOp::ShiftRight:
      if (b < 0) throw ArgumentValueError("The shift count is negative. Shift the other way.");
      if (op == BinaryOp::ShiftLeft) return y < 64 ? x << y : 0;
      return static_cast<std::uint64_t>(a >> std::min<std::uint64_t>(y, 64));
    default:
      require_divisor(b == 0);
      const Wide quotient = a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
      return static_cast<std::uint64_t>(op == BinaryOp::Modulo ? a - quotient * b : quotient);
  }
}

double floored(BinaryOp op, double a, double b) {
  const double truncated = std::fmod(a, b);
  const bool crosses = truncated != 0 && (truncated < 0) != (b < 0);
  if (op == BinaryOp::Modulo) return std::copysign(crosses ? truncated + b : truncated, b);
  const double quotient = (a - truncated) / b - (crosses ? 1 : 0);
  if (quotient == 0) return std::copysign(0.0, a / b);
  return std::floor(quotient) + (quotient - std::floor(quotient) > 0.5 ? 1 : 0);
}

// A double has more than twice the digits of the narrower floats, so rounding its sum, product or
// quotient again gives what rounding once would.
double float_result(BinaryOp op, double a, double b) {
  if (op == BinaryOp::Add) return a + b;
  if (op == BinaryOp::Subtract) return a - b;
  if (op == BinaryOp::Multiply) return a * b;
  if (op == BinaryOp::Power) {
    require_divisor(a == 0 && b < 0);
    return std::pow(a, b);
  }
  require_divisor(b == 0);
  return op == BinaryOp::Divide ? a / b : floored(op, a, b);
}

}  // namespace

DType promote(DType a, DType b) {
  for (const DType dtype : {a, b}) {
    if (!is_integral(dtype) && !is_real_float(dtype))
      refuse("Arithmetic", dtype, "Use real numbers.");
  }
  if (a == b) return a;
  if (is_integral(a) != is_integral(b)) {
    if (!is_integral(a)) std::swap(a, b);
    if (width(b) > width(a)) return b;
    if (width(a) == 64) return DType::Float64;
    return width(a) == 32 ? DType::Float32 : DType::Float16;
  }
  if (width(a) != width(b)) return width(a) > width(b) ? a : b;
  // Float16 beats BFloat16, and holds both FP8 types.
  if (!is_integral(a)) return DType::Float16;
  return is_unsigned_integer(a) ? a : b;
}

Scalar apply(BinaryOp op, const Scalar& a, const Scalar& b, DType common) {
  if (!is_integral(common)) {
    if (op >= BinaryOp::And)
      refuse("A bitwise operator", common, "Use bitcast() to reach the bits.");
    return Scalar(float_result(op, a.to(common).to_double(), b.to(common).to_double())).to(common);
  }
  if (op == BinaryOp::Divide) {
    require_divisor(b.bits() == 0);
    return static_cast<float>(exact(a) / exact(b));
  }
  // A count is no operand to be wrapped.
  const bool counts = op == BinaryOp::Power || op >= BinaryOp::ShiftLeft;
  return Scalar(integer_result(op, wide(a.to(common)), wide(counts ? b : b.to(common)))).to(common);
}

Scalar negate(const Scalar& number) {
  const DType dtype = promote(number.dtype(), number.dtype());
  if (dtype == DType::Bool) refuse("Negation", dtype, "Use ~ for the opposite.");
  const std::uint64_t sign = std::uint64_t{1} << (width(dtype) - 1);
  return Scalar::from_bits(dtype, is_integral(dtype) ? -number.bits() : number.bits() ^ sign);
}

Scalar absolute(const Scalar& number) {
  return std::signbit(number.to_double()) ? negate(number) : number;
}

Scalar invert(const Scalar& number) {
  if (!is_integral(number.dtype())) refuse("~", number.dtype(), "Use bitcast() to reach the bits.");
  if (number.dtype() == DType::Bool) return number.bits() == 0;
  return Scalar::from_bits(number.dtype(), ~number.bits());
}

std::partial_ordering compare(const Scalar& a, const Scalar& b) {
  promote(a.dtype(), b.dtype());
  return exact(a) <=> exact(b);
}

Scalar bitcast(const Scalar& number, DType target) {
  if (!is_number(target) || width(target) != width(number.dtype())) {
    throw ArgumentTypeError(cat("Cannot bitcast ", name_of(number.dtype()), ", which has ",
                                detail::counted(width(number.dtype()), "bit"), ", to ",
                                name_of(target),
                                ". Choose a type of that width, or convert the value with to()."));
  }
  return Scalar::from_bytes(target, number.bytes());
}

}  // namespace kernlet
