#pragma once

#include "gemm/kernel.h"

namespace kernlet::detail {

/// One of CUTLASS's kernels with kernlet's epilogue, compiled by nvcc.
std::unique_ptr<const GemmKernel> compile_cutlass(const gemm::Epilogue& epilogue,
                                                  const KernelKey& key);

}  // namespace kernlet::detail
