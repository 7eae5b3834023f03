#pragma once

#include <compare>
#include <cstdint>

#include "kernlet/base/scalar.h"

// Operators on real scalars, with CuTe DSL's promotion. Integers wrap; floats are rounded once.
namespace kernlet {

enum class BinaryOp : std::uint8_t {
  Add,
  Subtract,
  Multiply,
  Divide,       ///< Of two integers, a Float32.
  FloorDivide,  ///< Toward negative infinity, as in Python.
  Modulo,       ///< With the divisor's sign.
  Power,
  // These take integers alone.
  And,
  Or,
  Xor,
  ShiftLeft,
  ShiftRight,
};

/// The dtype in which two numbers meet.
DType promote(DType a, DType b);

/// What a number with no type of its own counts as: Bool, Int32 (Int64 if it does not fit), Float32
/// or Complex64.
inline DType literal_dtype(const Scalar& number) {
  if (number.dtype() == DType::Bool) return DType::Bool;
  if (is_integral(number.dtype())) return number.fits(DType::Int32) ? DType::Int32 : DType::Int64;
  return is_complex(number.dtype()) ? DType::Complex64 : DType::Float32;
}

/// Computes in `common`, which is usually promote() of the two dtypes.
Scalar apply(BinaryOp op, const Scalar& a, const Scalar& b, DType common);
inline Scalar apply(BinaryOp op, const Scalar& a, const Scalar& b) {
  return apply(op, a, b, promote(a.dtype(), b.dtype()));
}

Scalar negate(const Scalar& number);
Scalar absolute(const Scalar& number);
/// Flips an integer's bits; of a Bool, its one bit.
Scalar invert(const Scalar& number);

/// Compares the exact values, whatever their dtypes.
std::partial_ordering compare(const Scalar& a, const Scalar& b);

/// The same bits as another dtype of the same width.
Scalar bitcast(const Scalar& number, DType target);

}  // namespace kernlet
