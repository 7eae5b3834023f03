// The first two parameters of the Hopper kernel: all that a plan decides without another compile.
#pragma once

struct alignas(64) KernletTensorMap {
  unsigned char bytes[128];
};

/// Divides by a multiplication. A division takes over a hundred clocks, and a kernel's start would
/// wait for six in a row.
struct KernletFastDivisor {
  unsigned value;
  unsigned long long reciprocal;  ///< 2^63 / value + 1
};

/// The matrix that a cluster's two blocks share. Each loads half of it for both.
enum class KernletMulticast : int { None, B, A };

/// How M or N is cut into tiles. TMA takes four times as long over a row outside the tensor, so the
/// last tile of a K-major matrix has a shorter box.
struct KernletTiledAxis {
  int step;  ///< From one tile to the next.
  int rows;  ///< Of a whole tile's box.
  int last_start, last_rows;
};

/// For A and each B, the maps of a whole tile and of a shorter last one. A launch costs the host
/// more for each byte of parameters, so a kernel declares only those that it reads.
template <int kWeights>
struct KernletHopperInputs {
  KernletTensorMap maps[1 + kWeights][2];
};

struct KernletHopperParams {
  KernletTensorMap out;
  /// For each matrix: 0 if the whole batch shares it, else 1.
  int batch_steps[3];
  KernletTiledAxis a, b;

  /// A cluster tile is a cluster's work at one time. These count them: in all, and along N.
  unsigned cluster_tiles, tiles_n;
  /// They are taken in horizontal strips, of which the last may be less high.
  KernletFastDivisor per_batch, per_strip, strip_height, last_strip_height;
  unsigned last_strip;
  KernletMulticast multicast;
  /// The blocks of a cluster that divide one tile's K. Above 1, each cluster has only one tile.
  KernletFastDivisor split_k;
  /// The pipeline stages that all of K fills.
  int k_tiles;

  int stages;
  /// Where the staging tiles start in shared memory, and how many each warp has. The pipeline's
  /// barriers follow them.
  int staging_offset, staging_tiles;
  /// Whether `out` describes the output.
  int tma_store;
};
