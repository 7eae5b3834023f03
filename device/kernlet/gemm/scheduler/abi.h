// The parameters that the Hopper and Ampere kernels, and their fix-up kernel, have in common.
#pragma once

#include <kernlet/gemm/packed/abi.h>

/// Divides a number under 2^31 by a multiplication and a shift. A division takes over a hundred
/// clocks, and a kernel's start would wait for four in a row.
struct KernletFastDivisor {
  unsigned value;
  unsigned shift;       ///< log2(value), rounded up.
  unsigned multiplier;  ///< 2^(31 + shift) / value, rounded up.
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
  /// Whether the grid's y and z are a cluster tile's row and column, or with `by_rows` its column
  /// and row. Each cluster then has one work item, which takes no arithmetic to find.
  int one_tile_per_block, by_rows;

  /// A cluster tile is the tiles of a cluster's blocks together. The first `whole_tiles` are one
  /// work item each. The rest are `sliced_tiles`, and are one work item for each of `k_slices`.
  unsigned work_items, whole_tiles;
  int k_slices, k_tiles_per_slice;
  KernletFastDivisor sliced_tiles;
  /// A cluster's blocks along K. Above 1, each cluster has only one work item.
  KernletFastDivisor split_k;

  /// Cluster tiles are taken in horizontal strips, of which the last may be less high. Groups of
  /// rows form strips of their own, and `per_strip` is then the tiles along N.
  unsigned tiles_n, last_strip;
  KernletFastDivisor per_batch, per_strip, strip_height, last_strip_height;
};

/// A kernel's last parameter. It declares only as much of it as it needs, which is nothing where
/// TMA reads a dense problem with no scales.
template <bool kIsNeeded, bool kDecodes = false>
struct KernletSources {};

template <>
struct KernletSources<true> {
  KernletGroups groups;
  /// A, and then each B.
  KernletMatrix matrices[3];
};

template <bool kIsNeeded>
struct KernletSources<kIsNeeded, true> : KernletSources<true> {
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
