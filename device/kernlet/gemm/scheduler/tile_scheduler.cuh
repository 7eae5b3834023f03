// Says which tiles a block computes, and which part of K.
#pragma once

#include <kernlet/gemm/hopper/abi.h>

namespace kernlet::gemm {

__device__ inline unsigned quotient(unsigned number, const KernletFastDivisor& divisor) {
  return __umul64hi(2ULL * number, divisor.reciprocal);
}

/// A tile's first item.
struct TileCoord {
  int batch, row, column;
};

/// A persistent, data-parallel schedule, in which a cluster may also split K. The grid's x is the
/// rank in a cluster, and its y the cluster. Cluster tiles have indices, and each cluster takes
/// every `stride()`-th from `first()`.
template <class Config>
class TileScheduler {
 public:
  __device__ explicit TileScheduler(const KernletHopperParams& params) : params_(params) {
    const bool multicasts = params.multicast != KernletMulticast::None;
    first_k_tile_ = multicasts ? 0 : quotient(blockIdx.x * params.k_tiles, params.split_k);
    k_tiles_ = multicasts
                   ? params.k_tiles
                   : quotient((blockIdx.x + 1) * params.k_tiles, params.split_k) - first_k_tile_;
  }

  __device__ unsigned first() const { return blockIdx.y; }
  __device__ unsigned stride() const { return gridDim.y; }
  __device__ bool is_valid(unsigned index) const { return index < params_.cluster_tiles; }

  __device__ int first_k_tile() const { return first_k_tile_; }
  __device__ int k_tiles() const { return k_tiles_; }

  /// Indices go down a strip, then along it, and back along the next. So the tiles that run
  /// together form a rough square, and the next ones find one of its sides in L2.
  __device__ TileCoord tile(unsigned index) const {
    const KernletHopperParams& p = params_;
    const unsigned batch = quotient(index, p.per_batch);
    index -= batch * p.per_batch.value;
    const unsigned strip = quotient(index, p.per_strip);
    index -= strip * p.per_strip.value;
    const KernletFastDivisor height = strip == p.last_strip ? p.last_strip_height : p.strip_height;
    const unsigned along = quotient(index, height);
    unsigned row = strip * p.strip_height.value + index - along * height.value;
    unsigned column = strip % 2 == 0 ? along : p.tiles_n - 1 - along;
    if (p.multicast == KernletMulticast::B) row = 2 * row + blockIdx.x;
    if (p.multicast == KernletMulticast::A) column = 2 * column + blockIdx.x;
    return {int(batch), int(row * Config::rows(p)), int(column * Config::columns(p))};
  }

 private:
  const KernletHopperParams& params_;
  int first_k_tile_, k_tiles_;
};

}  // namespace kernlet::gemm
