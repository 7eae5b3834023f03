// The Hopper kernel's parameters, apart from its epilogue: all that is decided without a compile.
#pragma once

#include <kernlet/gemm/scheduler/abi.h>

struct alignas(64) KernletTensorMap {
  unsigned char bytes[128];
};

/// How M or N is cut into tiles. TMA is several times slower over whatever lies outside the tensor,
/// so the last tile loads fewer rows.
struct KernletTiledAxis {
  int rows;  ///< Of a whole tile's box.
  int last_start, last_rows;
  /// Whether its matrix has a second map, for the last tile.
  bool has_smaller_box;
  /// Whether its matrix is read only once, so that L2 should keep other things instead.
  bool is_streamed;
};

/// A gathered A is copied this many rows at a time, with zeros past its group's end.
constexpr int kKernletGatheredRows = 32;

/// TMA stores this many results after the first. Any others are stored directly.
constexpr int kKernletExtraOutputMaps = 4;

/// For A and each B, the maps of a whole box and of a smaller last one. Those of a compound
/// epilogue's further results follow, in twos. A launch costs the host more for each byte of
/// parameters, so a kernel declares only those that it may read.
template <int kWeights, bool kIsCompound>
struct KernletHopperMaps {
  KernletTensorMap maps[1 + kWeights + (kIsCompound ? kKernletExtraOutputMaps / 2 : 0)][2];
};

/// What a kernel reads first comes first, since each new line of its parameters is a cache miss.
struct KernletHopperParams {
  /// Shared memory holds the stages, then each warp's staging tiles, and then the barriers.
  int stages, barrier_offset;
  /// Of one k-block: A's part, and all of it.
  int a_bytes, k_block_bytes;
  /// What is loaded of each row of a k-block. That is all of it, unless K is shorter than one.
  int row_bytes;
  KernletTiledAxis a, b;
  /// For each matrix: 0 if the whole batch shares it, else 1.
  int batch_steps[3];
  KernletTileSchedule schedule;

  int staging_offset, staging_tiles;
  /// Each warpgroup holds back this many final k-tiles until the one before it has issued its MMAs,
  /// so that one's epilogue overlaps the next one's MMAs.
  int stagger;
  /// A bit for each unreduced result that has a map. `out` is the first one's.
  int tma_output_mask;
  /// The workspace for the partial sums of sliced tiles.
  void* partials;
  KernletTensorMap out;
};
