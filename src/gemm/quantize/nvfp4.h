#pragma once

#include "gemm/problem/problem.h"
#include "kernlet/gemm/gemm.h"

// NVFP4 in the plain layout, which kernlet/gemm/nvfp4.h describes.
namespace kernlet::detail {

/// `values` is (rows, K / 2). This checks their scales.
Matrix to_plain_nvfp4(const TensorArg& values, const NamedArgument& scales);

/// The GEMM behind nvfp4_matmul. Its inputs are the members of Nvfp4Inputs, in order.
const gemm::Gemm& nvfp4_gemm();

}  // namespace kernlet::detail
