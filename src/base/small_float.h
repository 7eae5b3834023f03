#pragma once

#include <cstdint>

#include "kernlet/base/dtype.h"

// The floats narrower than float32: float16, bfloat16 and the two FP8 types.
namespace kernlet::detail {

/// Rounds to nearest even. Overflow gives infinity, or NaN in E4M3FN, which has none.
std::uint16_t encode_small_float(DType dtype, double value);
double decode_small_float(DType dtype, std::uint16_t bits);

}  // namespace kernlet::detail
