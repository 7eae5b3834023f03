#pragma once

#include "gemm/kernel.h"

// The warps of a GEMM each reduce their own items, and write partial results to a workspace. A
// second kernel merges those, and computes the reduced results.
namespace kernlet::detail {

/// It does not depend on the tile.
Kernel finish_kernel(const gemm::Epilogue& epilogue, const GemmTypes& types);

/// Gives `launch`, whose tiles have that many columns, a workspace, and follows it with `finish`.
/// The result must not outlive the epilogue or the kernel.
PreparedLaunch with_reductions(PreparedLaunch launch, const gemm::Epilogue& epilogue,
                               const Kernel& finish, int tile_columns);

}  // namespace kernlet::detail
