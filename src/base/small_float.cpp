#include "base/small_float.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace kernlet::detail {
namespace {

struct Format {
  int fraction_bits;
  int bias;
  std::uint32_t sign;
  std::uint32_t beyond;  // The first code past the finite numbers: infinity, if there is one.
  std::uint32_t nan;
};

constexpr Format format_of(DType dtype) {
  switch (dtype) {
    case DType::Float16:
      return {10, 15, 0x8000, 0x7c00, 0x7e00};
    case DType::BFloat16:
      return {7, 127, 0x8000, 0x7f80, 0x7fc0};
    case DType::Float8E5M2:
      return {2, 15, 0x80, 0x7c, 0x7e};
    default:
      return {3, 7, 0x80, 0x7f, 0x7f};
  }
}

}  // namespace

std::uint16_t encode_small_float(DType dtype, double value) {
  const Format format = format_of(dtype);
  const std::uint32_t sign = std::signbit(value) ? format.sign : 0;
  if (std::isnan(value)) return static_cast<std::uint16_t>(sign | format.nan);

  constexpr std::uint64_t kLeadingOne = std::uint64_t{1} << 52;
  const auto bits = std::bit_cast<std::uint64_t>(std::fabs(value));
  const int exponent = static_cast<int>(bits >> 52) - 1023 + format.bias;
  // A subnormal result keeps the smallest exponent and drops that many more bits.
  const int dropped = 52 - format.fraction_bits + std::max(1 - exponent, 0);
  if (dropped > 53) return static_cast<std::uint16_t>(sign);

  const std::uint64_t significand = (bits & (kLeadingOne - 1)) | kLeadingOne;
  const std::uint64_t half = std::uint64_t{1} << (dropped - 1);
  const std::uint64_t rounded =
      (significand + half - 1 + ((significand >> dropped) & 1)) >> dropped;
  // The leading one, and any carry from rounding, add into the exponent field.
  const auto field = static_cast<std::uint64_t>(std::max(exponent - 1, 0));
  const std::uint64_t code = (field << format.fraction_bits) + rounded;
  return static_cast<std::uint16_t>(sign | std::min<std::uint64_t>(code, format.beyond));
}

double decode_small_float(DType dtype, std::uint16_t bits) {
  const Format format = format_of(dtype);
  const std::uint32_t code = bits & (format.sign - 1);
  double magnitude = std::numeric_limits<double>::quiet_NaN();
  if (code < format.beyond) {
    const int field = std::max(static_cast<int>(code >> format.fraction_bits), 1);
    const std::uint32_t significand =
        code - (static_cast<std::uint32_t>(field - 1) << format.fraction_bits);
    magnitude = std::ldexp(significand, field - format.bias - format.fraction_bits);
  } else if (code == format.beyond && code != format.nan) {
    magnitude = std::numeric_limits<double>::infinity();
  }
  return std::copysign(magnitude, (bits & format.sign) ? -1.0 : 1.0);
}

}  // namespace kernlet::detail
