// The first two parameters of the Hopper kernel: all that a plan decides without another compile.
#pragma once

struct alignas(64) KernletTensorMap {
  unsigned char bytes[128];
};

/// Dividing takes a GPU over a hundred clocks, and a kernel's start would wait for six in a row.
struct KernletDivisor {
  unsigned value;
  unsigned long long reciprocal;  ///< 2^63 / value + 1
};

/// Two blocks of a cluster take neighbouring tiles, and each loads half of the operand they share.
enum class KernletPairing : int { None, SharingB, SharingA };

/// How far an operand reaches along M or N. TMA takes four times as long over a row outside it, so
/// the last tile has a shorter box. An operand that is dense along that axis has only whole tiles.
struct KernletSide {
  int step;  ///< From one tile to the next.
  int rows;  ///< Of a whole tile's block.
  int last_start, last_rows;
};

/// A, then each B: for whole tiles, and for a shorter last one. A launch costs the host more for
/// each byte of parameters, so a kernel declares only those that it reads.
template <int kWeights>
struct KernletHopperInputs {
  KernletTensorMap maps[1 + kWeights][2];
};

struct KernletHopperCall {
  KernletTensorMap out;
  /// For each input: 0 if the whole batch shares it, else 1.
  int batch_steps[3];
  KernletSide a, b;
  /// A unit is a cluster's work at one time: a tile, or a pair of them.
  unsigned units, across;
  /// Units are taken in strips. The last one may be less high.
  KernletDivisor per_batch, per_strip, height, last_height;
  unsigned last_strip;
  KernletPairing pairing;
  /// The blocks of a cluster that share out one tile's K. Above 1, each cluster has one unit.
  KernletDivisor split;
  /// The stages that all of K fills.
  int steps;
  int stages;
  /// Where the patches start in shared memory, and how many each warp has. Barriers follow them.
  int patch_offset, patches;
  /// Whether `out` describes the output.
  int bulk_store;
};
