#pragma once

#include "gemm/plan/tiling.h"

namespace kernlet::detail {

/// What TMA loads of each row of a k-block. That is all of it, unless K is shorter than one.
int loaded_row_bytes(const GemmProblem& problem);

/// How a block of the Hopper kernel divides its shared memory: the pipeline's stages, then each
/// warp's staging tiles, and then the barriers. A split-K reduction reuses the stages. Packed
/// weights have stages of their own, after A's.
struct SharedMemoryLayout {
  /// For a problem that is oriented for the tile.
  SharedMemoryLayout(const Tiling& tiling, const GemmProblem& problem, const GpuInfo& gpu);

  /// Of one k-block: A's part, and all of it.
  int a_bytes, k_block_bytes;
  int stages;
  int staging_offset;
  int staging_tiles;
  int barrier_offset;
  int bytes;
};

}  // namespace kernlet::detail
