// The floats narrower than float32. The library and kernels on the CPU share this, so it includes
// nothing.
#pragma once

namespace kernlet::detail {

struct SmallFloat {
  int fraction_bits;
  int bias;
  unsigned sign;
  unsigned beyond;  // The first code past the finite numbers: infinity, if there is one.
  unsigned nan;

  /// Rounds to nearest even. Overflow gives `beyond`.
  unsigned short encode(double value) const {
    using Bits = unsigned long long;
    const unsigned negative = __builtin_signbit(value) ? sign : 0;
    if (__builtin_isnan(value)) return static_cast<unsigned short>(negative | nan);

    constexpr Bits kLeadingOne = Bits{1} << 52;
    const auto bits = __builtin_bit_cast(Bits, __builtin_fabs(value));
    const int exponent = static_cast<int>(bits >> 52) - 1023 + bias;
    // A subnormal result keeps the smallest exponent and drops that many more bits.
    const int dropped = 52 - fraction_bits + (exponent < 1 ? 1 - exponent : 0);
    if (dropped > 53) return static_cast<unsigned short>(negative);

    const Bits significand = (bits & (kLeadingOne - 1)) | kLeadingOne;
    const Bits midpoint = Bits{1} << (dropped - 1);
    const Bits rounded = (significand + midpoint - 1 + ((significand >> dropped) & 1)) >> dropped;
    // The leading one, and any carry from rounding, add into the exponent field.
    const Bits code =
        (static_cast<Bits>(exponent < 1 ? 0 : exponent - 1) << fraction_bits) + rounded;
    return static_cast<unsigned short>(negative | (code < beyond ? code : beyond));
  }

  double decode(unsigned short bits) const {
    const unsigned code = bits & (sign - 1);
    double magnitude = code == beyond && code != nan ? __builtin_inf() : __builtin_nan("");
    if (code < beyond) {
      const unsigned field = code >> fraction_bits ? code >> fraction_bits : 1;
      const long long scale = static_cast<long long>(field) + 1023 - bias - fraction_bits;
      magnitude = (code - ((field - 1) << fraction_bits)) * __builtin_bit_cast(double, scale << 52);
    }
    return (bits & sign) != 0 ? -magnitude : magnitude;
  }
};

inline constexpr SmallFloat kFloat16 = {10, 15, 0x8000, 0x7c00, 0x7e00};
inline constexpr SmallFloat kBFloat16 = {7, 127, 0x8000, 0x7f80, 0x7fc0};
inline constexpr SmallFloat kFloat8E5M2 = {2, 15, 0x80, 0x7c, 0x7e};
inline constexpr SmallFloat kFloat8E4M3FN = {3, 7, 0x80, 0x7f, 0x7f};

}  // namespace kernlet::detail
