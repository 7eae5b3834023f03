#pragma once

#include <cstdint>
#include <string>

#include "gemm/tensors.h"
#include "kernlet/launch/kernel.h"

namespace kernlet::detail {

/// A kernel of device/kernlet/gemm/nvfp4.cuh.
const Kernel& nvfp4_kernel(const std::string& name);

/// The padded rows and columns of the scales of `rows` by `k` values.
std::array<std::int64_t, 2> scales_shape(std::int64_t rows, std::int64_t k);

/// Checks an array of bytes, or of `dtype`, that is contiguous and holds exactly `shape`'s count.
TensorArg to_bytes(const Subject& subject, DType dtype, const std::array<std::int64_t, 2>& shape);

}  // namespace kernlet::detail
