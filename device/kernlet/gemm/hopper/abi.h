// The Hopper kernel's parameters, apart from its epilogue: all that is decided without a compile.
#pragma once

#include <kernlet/gemm/packed/abi.h>

struct alignas(64) KernletTensorMap {
  unsigned char bytes[128];
};

/// Divides a number under 2^31 by a multiplication and a shift. A division takes over a hundred
/// clocks, and a kernel's start would wait for four in a row.
struct KernletFastDivisor {
  unsigned value;
  unsigned shift;       ///< log2(value), rounded up.
  unsigned multiplier;  ///< 2^(31 + shift) / value, rounded up.
};

/// How M or N is cut into tiles. TMA takes four times as long over a row outside the tensor, so the
/// last tile loads fewer rows.
struct KernletTiledAxis {
  int rows;  ///< Of a whole tile's box.
  int last_start, last_rows;
};

/// TMA stores this many results after the first. Any others are stored directly.
constexpr int kKernletExtraOutputMaps = 4;

/// For A and each B, the maps of a whole tile and of a shorter last one. Those of a compound
/// epilogue's further results follow, in twos. A launch costs the host more for each byte of
/// parameters, so a kernel declares only those that it may read.
template <int kWeights, bool kIsCompound>
struct KernletHopperMaps {
  KernletTensorMap maps[1 + kWeights + (kIsCompound ? kKernletExtraOutputMaps / 2 : 0)][2];
};

/// Which tiles each block computes, and which part of K.
struct KernletTileSchedule {
  /// A cluster's blocks along M and along N, as logarithms. Its rank counts along M first, then
  /// along N, and then along K.
  int log_cluster_m, log_cluster_n;
  /// From one block's tile to the next.
  int tile_rows, tile_columns;
  /// The pipeline stages that all of K fills, and whether the last of them lacks a k-block.
  int k_tiles, ends_short;
  /// The stages for each of a cluster's blocks along K. The last may have fewer.
  int k_tiles_per_block;
  /// Whether the grid's y and z are a cluster tile's row and column. Each cluster then has one
  /// work item, which takes no arithmetic to find.
  int one_tile_per_block;

  /// A cluster tile is the tiles of a cluster's blocks together. The first `whole_tiles` are one
  /// work item each. The rest are `sliced_tiles`, and are one work item for each of `k_slices`.
  unsigned work_items, whole_tiles;
  int k_slices, k_tiles_per_slice;
  KernletFastDivisor sliced_tiles;
  /// A cluster's blocks along K. Above 1, each cluster has only one work item.
  KernletFastDivisor split_k;

  /// Cluster tiles are taken in horizontal strips, of which the last may be less high.
  unsigned tiles_n, last_strip;
  KernletFastDivisor per_batch, per_strip, strip_height, last_strip_height;
};

/// What a kernel reads first comes first, since each new line of its parameters is a cache miss.
struct KernletHopperParams {
  /// Shared memory holds the stages, then each warp's staging tiles, and then the barriers.
  int stages, barrier_offset;
  /// Of one k-block: A's part, and all of it.
  int a_bytes, k_block_bytes;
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

/// The last parameter, for what TMA does not read. A kernel declares only as much of it as
/// it needs, which for a dense problem with no scales is nothing.
template <bool kIsNeeded, bool kDecodes = false>
struct KernletHopperSources {};

template <>
struct KernletHopperSources<true> {
  KernletGroups groups;
  /// A, and then each B.
  KernletMatrix matrices[3];
};

template <bool kIsNeeded>
struct KernletHopperSources<kIsNeeded, true> : KernletHopperSources<true> {
  KernletPackedMatrix packed[2];
};

/// The second parameter of the kernel that adds up the slices of K.
struct KernletPartials {
  const void* data;
  /// Of the tile that was compiled in. Its blocks may have used less.
  int tile_m, tile_n;
  /// Whether the rows of those tiles are the output's columns.
  int swapped;
};
