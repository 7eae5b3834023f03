#include "kernlet/base/scalar.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "kernlet/base/error.h"
#include "kernlet/detail/small_float.h"

namespace kernlet {
namespace {

using detail::cat;

const detail::SmallFloat& format_of(DType dtype) {
  if (dtype == DType::Float16) return detail::kFloat16;
  if (dtype == DType::BFloat16) return detail::kBFloat16;
  return dtype == DType::Float8E5M2 ? detail::kFloat8E5M2 : detail::kFloat8E4M3FN;
}

/// A double from which one more rounding, to float32 or narrower, gives the correctly rounded
/// value. Integers past 53 bits are rounded to odd, so that they never land on a false tie.
double before_rounding(const Scalar& scalar) {
  if (!is_integral(scalar.dtype())) return scalar.to_double();
  const bool negative = is_signed_integer(scalar.dtype()) && scalar.to_int64() < 0;
  auto magnitude = static_cast<std::uint64_t>(scalar.to_int64());
  if (negative) magnitude = -magnitude;
  if (magnitude >> 53) magnitude = (magnitude | ((magnitude & 0x7ff) + 0x7ff)) & ~0x7ffULL;
  return negative ? -static_cast<double>(magnitude) : static_cast<double>(magnitude);
}

[[noreturn, gnu::cold]] void refuse_non_finite(double value, DType target) {
  const std::string message =
      cat("Cannot convert ", value, " to ", name_of(target), ": only a finite number has an ",
          "integer value. Test it with isfinite first.");
  if (std::isnan(value)) throw ArgumentValueError(message);
  throw ArgumentOverflowError(message);
}

/// The integer part, modulo 2^64.
std::uint64_t wrapped_integer_part(double value, DType target) {
  if (std::fabs(value) < 0x1p63)
    return static_cast<std::uint64_t>(static_cast<std::int64_t>(value));
  if (!std::isfinite(value)) refuse_non_finite(value, target);
  const auto bits = std::bit_cast<std::uint64_t>(value);
  const auto shift = ((bits >> 52) & 0x7ff) - 1075;
  const std::uint64_t significand = (bits & ((1ULL << 52) - 1)) | (1ULL << 52);
  const std::uint64_t magnitude = shift < 64 ? significand << shift : 0;
  return value < 0 ? -magnitude : magnitude;
}

}  // namespace

Scalar Scalar::from_bytes(DType dtype, const void* bytes) {
  Scalar scalar(false);
  scalar.dtype_ = dtype;
  std::memcpy(scalar.words_, bytes, size_of(dtype));
  if (dtype == DType::Bool) scalar.words_[0] = scalar.words_[0] != 0;
  return scalar;
}

double Scalar::to_double() const {
  switch (dtype_) {
    case DType::Float64:
    case DType::Complex128:
      return std::bit_cast<double>(bits());
    case DType::Float32:
    case DType::Complex64:
      return std::bit_cast<float>(static_cast<std::uint32_t>(bits()));
    case DType::Uint64:
      return static_cast<double>(bits());
    default:
      if (is_integral(dtype_)) return static_cast<double>(to_int64());
      return format_of(dtype_).decode(static_cast<std::uint16_t>(bits()));
  }
}

std::complex<double> Scalar::to_complex() const {
  if (dtype_ == DType::Complex128) return {to_double(), std::bit_cast<double>(words_[1])};
  if (dtype_ != DType::Complex64) return to_double();
  return {to_double(), std::bit_cast<float>(static_cast<std::uint32_t>(bits() >> 32))};
}

Scalar Scalar::to(DType target) const {
  if (target == dtype_) return *this;
  if (target == DType::Bool) return is_integral(dtype_) ? bits() != 0 : to_complex() != 0.0;
  if (target == DType::Complex128) return to_complex();
  if (target == DType::Complex64) {
    return std::complex<float>(static_cast<float>(before_rounding(*this)),
                               static_cast<float>(to_complex().imag()));
  }
  if (is_complex(dtype_) || !is_number(target)) [[unlikely]] {
    throw ArgumentTypeError(cat("Cannot convert a ", name_of(dtype_), " number to ",
                                name_of(target), ". Convert a real number to a number's dtype."));
  }
  if (is_integral(target)) {
    return from_bits(target, is_integral(dtype_) ? static_cast<std::uint64_t>(to_int64())
                                                 : wrapped_integer_part(to_double(), target));
  }
  if (target == DType::Float64) return to_double();
  if (target == DType::Float32) return static_cast<float>(before_rounding(*this));
  return from_bits(target, format_of(target).encode(before_rounding(*this)));
}

std::string Scalar::to_string() const {
  if (dtype_ == DType::Bool) return bits() ? "true" : "false";
  if (is_signed_integer(dtype_)) return cat(to_int64());
  if (is_integral(dtype_)) return cat(bits());
  if (is_complex(dtype_)) {
    const double imag = to_complex().imag();
    return cat('(', to_double(), std::signbit(imag) ? "" : "+", imag, "j)");
  }
  const std::string text =
      dtype_ == DType::Float64 ? cat(to_double()) : cat(static_cast<float>(to_double()));
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

}  // namespace kernlet
