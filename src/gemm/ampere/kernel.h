#pragma once

#include "gemm/kernel.h"

namespace kernlet::detail {

/// Compiles device/kernlet/gemm/ampere/kernel.cuh with NVRTC.
std::unique_ptr<const GemmKernel> compile_ampere(const gemm::Epilogue& epilogue,
                                                 const KernelKey& key);

}  // namespace kernlet::detail
