#pragma once

#include "gemm/kernel.h"

namespace kernlet::detail {

/// An ordinary kernlet kernel, for the CPU and any GPU.
std::unique_ptr<const GemmKernel> compile_portable(const gemm::Epilogue& epilogue,
                                                   const KernelKey& key);

}  // namespace kernlet::detail
