#pragma once

#include "gemm/problem/tensors.h"
#include "kernlet/gemm/gemm.h"
#include "launch/launch_context.h"

// The NVFP4 format, whose layout is in kernlet/gemm/nvfp4.h.
namespace kernlet::detail {

/// Checks the scales of `rows` by `k` values, and gives them as their padded rows and columns.
TensorArg to_nvfp4_scales(const NamedArgument& named, std::int64_t rows, std::int64_t k);

/// `values` is (rows, K / 2), and `to` is (rows, K) in contiguous bfloat16.
void dequantize_nvfp4(const TensorArg& values, const TensorArg& scales, const TensorArg& to,
                      const LaunchContext& context);

/// The GEMM behind nvfp4_matmul. Its inputs are the members of Nvfp4Inputs, in order.
const gemm::Gemm& nvfp4_gemm();

}  // namespace kernlet::detail
