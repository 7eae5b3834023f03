#pragma once

#include <bit>
#include <complex>
#include <cstdint>
#include <cstring>
#include <string>

#include "kernlet/base/dtype.h"

namespace kernlet {

/// One number: a dtype and its bits.
class Scalar {
 public:
  Scalar() = default;

  template <class T>
    requires(is_number(dtype_of<T>()))
  Scalar(T value) : dtype_(dtype_of<T>()), words_{} {
    std::memcpy(words_, &value, sizeof value);
  }

  /// Keeps as many of the low bits as the dtype, which is not complex, has.
  static Scalar from_bits(DType dtype, std::uint64_t bits) {
    Scalar scalar(bits & (~std::uint64_t{0} >> (64 - 8 * size_of(dtype))));
    scalar.dtype_ = dtype;
    return scalar;
  }

  static Scalar from_bytes(DType dtype, const void* bytes);

  DType dtype() const { return dtype_; }
  /// The low 64 bits, padded with zeros.
  std::uint64_t bits() const { return words_[0]; }
  /// size_of(dtype()) bytes, then zeros up to 16.
  const void* bytes() const { return words_; }

  /// An integer, sign-extended if its dtype is signed. A Uint64 from 2^63 up comes out negative.
  std::int64_t to_int64() const {
    if (!is_signed_integer(dtype_)) return static_cast<std::int64_t>(bits());
    const std::uint32_t spare = 64 - 8 * size_of(dtype_);
    return static_cast<std::int64_t>(bits() << spare) >> spare;
  }

  /// Exact for floats; integers are rounded to nearest even. The real part of a complex number.
  double to_double() const;
  std::complex<double> to_complex() const;

  /// Whether this integer is in the range of the integral dtype `target`.
  bool fits(DType target) const {
    const bool negative = is_signed_integer(dtype_) && to_int64() < 0;
    const auto value = static_cast<std::uint64_t>(to_int64());
    if (negative && !is_signed_integer(target)) return false;
    return (negative ? ~value : value) <= largest(target);
  }

  /// The largest value of an integral dtype.
  static constexpr std::uint64_t largest(DType dtype) {
    if (dtype == DType::Bool) return 1;
    return ~std::uint64_t{0} >> (64 - 8 * size_of(dtype) + (is_signed_integer(dtype) ? 1 : 0));
  }

  /// Converts the value. Integers wrap. Floats are rounded once, to nearest even, and are truncated
  /// toward zero on the way to an integer. Throws where there is no such value: NaN or infinity to
  /// an integer, complex to real.
  Scalar to(DType target) const;

  std::string to_string() const;

 private:
  DType dtype_;
  std::uint64_t words_[2];
};

static_assert(std::endian::native == std::endian::little);

}  // namespace kernlet
