// The producer warp, which fills the pipeline's stages by TMA.
//
// One lane issues the copies, but all run the loops, so that the addresses stay in the uniform
// registers that a copy reads. This code's speed limits narrow tiles.
#pragma once

#include <kernlet/gemm/mainloop/pipeline.cuh>
#include <kernlet/gemm/scheduler/tile_scheduler.cuh>
#include <kernlet/ptx/tma.cuh>

namespace kernlet::gemm {

/// Loads one matrix's part of one tile. With `multicast`, each block loads half of it for both.
template <bool kKMajor, int kMostRows>
class TileLoader {
 public:
  __device__ TileLoader(const KernletHopperParams& params, const KernletTensorMap (*maps)[2],
                        int matrix, int batch, int start, bool multicast)
      : batch_(batch * params.batch_steps[matrix]),
        half_(multicast ? blockIdx.x : 0),
        multicast_(multicast) {
    const KernletTiledAxis& axis = matrix == 0 ? params.a : params.b;
    // A cluster's second tile may lie past the end.
    rows_ = start < axis.last_start ? axis.rows : start == axis.last_start ? axis.last_rows : 0;
    alone_ = !multicast && rows_ > 0;
    map_ = &maps[matrix][rows_ != axis.rows];
    start_ = kKMajor ? start + half_ * rows_ / 2 : start;
  }

  /// That reach this block, for each k-block.
  __device__ int bytes() const { return rows_ * kKBlockBytes; }

  __device__ __forceinline__ void load(int k, unsigned target, unsigned barrier) const {
    if constexpr (kKMajor) {
      ptx::tma_load(map_, {k, start_, batch_}, target + half_ * bytes() / 2, barrier, alone_,
                    multicast_);
    } else {
#pragma unroll
      for (int atom = 0; atom < kMostRows / 64; ++atom) {
        ptx::tma_load(map_, {start_ + 64 * atom, k + 32 * half_, batch_},
                      target + (2 * atom + half_) * kAtomBytes / 2, barrier, alone_, multicast_);
      }
    }
  }

 private:
  const KernletTensorMap* map_;
  int batch_, half_, rows_, start_;
  bool multicast_, alone_;
};

/// Loads all of the block's tiles. `tile` is the first.
template <class Config, class Scheduler>
__device__ __forceinline__ void produce(const KernletHopperParams& params,
                                        const KernletTensorMap (*maps)[2],
                                        const Scheduler& scheduler, PipelineState<Config> pipeline,
                                        TileCoord tile) {
  constexpr int kItemsPerKBlock = kKBlockBytes / Config::kItemBytes;
  using BLoader = TileLoader<Config::kBKMajor, Config::kN>;
  const bool shares_b = params.multicast == KernletMulticast::B;
  for (unsigned index = scheduler.first(); scheduler.is_valid(index); index += scheduler.stride()) {
    if (index != scheduler.first()) tile = scheduler.tile(index);
    const TileLoader<Config::kAKMajor, Config::kM> a(params, maps, 0, tile.batch, tile.row,
                                                     params.multicast == KernletMulticast::A);
    const BLoader b(params, maps, 1, tile.batch, tile.column, shares_b);
    const BLoader b2(params, maps, Config::kWeights, tile.batch, tile.column, shares_b);
    if (index == scheduler.first()) ptx::wait_for_previous_grid();
#pragma unroll 1
    for (int k_tile = 0; k_tile < scheduler.k_tiles(); ++k_tile, pipeline.advance()) {
      pipeline.producer_acquire();
      if (!ptx::elect_one()) continue;
      const unsigned full = pipeline.full_barrier();
      ptx::mbarrier_expect_tx(full, Config::kKBlocks * (a.bytes() + Config::kWeights * b.bytes()));
#pragma unroll
      for (int i = 0; i < Config::kKBlocks; ++i) {
        const int k =
            ((scheduler.first_k_tile() + k_tile) * Config::kKBlocks + i) * kItemsPerKBlock;
        b.load(k, pipeline.b(i), full);
        if (Config::kWeights == 2) b2.load(k, pipeline.b(i) + Config::kN * kKBlockBytes, full);
        a.load(k, pipeline.a(i), full);
      }
    }
  }
  // The other block's consumers arrive on this block's barriers, so it must not exit before them.
  if (pipeline.multicasts()) {
#pragma unroll 1
    for (int stage = 0; stage < params.stages; ++stage, pipeline.advance())
      pipeline.producer_acquire();
  }
}

}  // namespace kernlet::gemm
