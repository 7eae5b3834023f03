#pragma once

#include "gemm/kernel.h"

namespace kernlet::detail {

/// kernlet's own kernel for capability 9.0, compiled by NVRTC.
std::unique_ptr<const GemmKernel> compile_hopper(const gemm::Epilogue& epilogue,
                                                 const KernelKey& key);

}  // namespace kernlet::detail
