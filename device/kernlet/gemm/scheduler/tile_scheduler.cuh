// Says which tiles a block computes, and which part of K.
#pragma once

#include <kernlet/gemm/scheduler/abi.h>

namespace kernlet::gemm {

__device__ inline unsigned quotient(unsigned number, const KernletFastDivisor& divisor) {
  return __umulhi(2 * number, divisor.multiplier) >> divisor.shift;
}

/// A tile's first item.
struct TileCoord {
  int batch, row, column;
};

/// A block's place in its cluster.
struct ClusterCoord {
  __device__ ClusterCoord(const KernletTileSchedule& schedule, int rank)
      : m(rank & ((1 << schedule.log_cluster_m) - 1)),
        n(rank >> schedule.log_cluster_m & ((1 << schedule.log_cluster_n) - 1)),
        k(rank >> (schedule.log_cluster_m + schedule.log_cluster_n)) {}

  __device__ static int rank(const KernletTileSchedule& schedule, int m, int n, int k) {
    return m + ((n + (k << schedule.log_cluster_n)) << schedule.log_cluster_m);
  }

  int m, n, k;
};

/// The tile of the block at `place` in a cluster tile.
__device__ inline TileCoord tile_in(const KernletTileSchedule& s, int batch, int row, int column,
                                    const ClusterCoord& place) {
  return {batch, ((row << s.log_cluster_m) + place.m) * s.tile_rows,
          ((column << s.log_cluster_n) + place.n) * s.tile_columns};
}

/// The same, in the `index`-th cluster tile.
///
/// Indices go down a strip, then along it, and back along the next. So neighbouring blocks share
/// rows of both matrices, and the next wave finds one of them in L2.
__device__ inline TileCoord tile_at(const KernletTileSchedule& s, unsigned index,
                                    const ClusterCoord& place) {
  const unsigned batch = quotient(index, s.per_batch);
  index -= batch * s.per_batch.value;
  const unsigned strip = quotient(index, s.per_strip);
  index -= strip * s.per_strip.value;
  const KernletFastDivisor height = strip == s.last_strip ? s.last_strip_height : s.strip_height;
  const unsigned along = quotient(index, height);
  const unsigned row = strip * s.strip_height.value + index - along * height.value;
  const unsigned column = strip % 2 == 0 ? along : s.tiles_n - 1 - along;
  return tile_in(s, batch, row, column, place);
}

/// One tile, and the stages of K that this block multiplies for it.
struct WorkItem {
  TileCoord tile;
  int first_k_tile, k_tiles;
  /// Whether its last stage lacks a k-block.
  bool ends_short;
  /// Of the tile's group, which is `tile.batch`: its rows, or its part of K.
  int begin = 0, end = 0;
};

/// A persistent schedule. The grid's x is the rank in a cluster, and its y the cluster, which takes
/// every `stride()`-th work item from `first()`.
///
/// It is data-parallel, with two ways to divide K where there are too few tiles to fill the GPU. A
/// cluster may split it, for split_k_reduce(). Or, with `kCanSliceK`, the last wave's tiles may be
/// cut into slices, as in stream-K, for the fix-up kernel.
template <bool kCanSliceK>
class TileScheduler {
 public:
  /// Whether work items come from global memory, which the previous kernel may still be writing.
  static constexpr bool kReadsMemory = false;

  __device__ explicit TileScheduler(const KernletTileSchedule& schedule)
      : schedule_(schedule), place_(schedule, blockIdx.x) {}

  __device__ unsigned first() const { return schedule_.one_tile_per_block ? 0 : blockIdx.y; }
  __device__ unsigned stride() const { return gridDim.y; }
  __device__ bool is_valid(unsigned index) const { return index < schedule_.work_items; }
  __device__ bool is_slice(unsigned index) const {
    return kCanSliceK && index >= schedule_.whole_tiles;
  }

  __device__ WorkItem work(unsigned index) const {
    const KernletTileSchedule& s = schedule_;
    TileCoord tile = tile_in(s, 0, s.by_rows ? blockIdx.z : blockIdx.y,
                             s.by_rows ? blockIdx.y : blockIdx.z, place_);
    int first = place_.k * s.k_tiles_per_block;
    int most = s.k_tiles_per_block;
    if (!s.one_tile_per_block) {
      if (is_slice(index)) {
        // Slices of equal K run together, so that they share what is in L2.
        const unsigned slice = quotient(index - s.whole_tiles, s.sliced_tiles);
        index -= slice * s.sliced_tiles.value;
        most = s.k_tiles_per_slice;
        first = slice * most;
      }
      tile = tile_at(s, index, place_);
    }
    const int left = s.k_tiles - first;
    return {tile, first, min(most, left), s.ends_short && left <= most};
  }

 private:
  const KernletTileSchedule& schedule_;
  ClusterCoord place_;
};

}  // namespace kernlet::gemm
