// Stores a warp's staging tiles by TMA, so that the warp need not wait for memory.
#pragma once

#include <kernlet/gemm/hopper/abi.h>

#include <kernlet/gemm/epilogue/direct_store.cuh>
#include <kernlet/ptx/tma.cuh>

namespace kernlet::gemm {

/// Until the oldest of the warp's staging tiles has been read.
__device__ __forceinline__ void wait_for_staging_tile(const KernletHopperParams& params) {
  if (params.staging_tiles == 4) {
    ptx::tma_store_wait<3>();
  } else if (params.staging_tiles == 2) {
    ptx::tma_store_wait<1>();
  } else {
    ptx::tma_store_wait<0>();
  }
}

template <class Out>
class TmaStore {
 public:
  /// The warp has 1, 2 or 4 staging tiles, and fills them in turn.
  __device__ TmaStore(const KernletHopperParams& params, const TensorArg& out, StagingTile* staging)
      : params_(params), out_(out), staging_(staging) {}

  __device__ __forceinline__ StagingTile& begin() {
    wait_for_staging_tile(params_);
    __syncwarp();
    turn_ = (turn_ + 1) & (params_.staging_tiles - 1);
    return staging_[turn_];
  }

  __device__ __forceinline__ void end(const WarpRegion& region, int top, int left, int width) {
    // TMA would write all of a narrower staging tile, over the next tile's columns.
    if (width * sizeof(Out) == StagingTile::kRowBytes && params_.tma_store) {
      ptx::fence_proxy_async();
      __syncwarp();
      const Coord& origin = region.origin;
      if (ptx::elect_one()) {
        ptx::tma_store(&params_.out,
                       {int(origin.column) + left, int(origin.row) + top, int(origin.batch)},
                       ptx::shared_address(&staging_[turn_]));
      }
    } else {
      DirectStore<Out>(out_, staging_[turn_]).end(region, top, left, width);
    }
    ptx::tma_store_commit();
  }

 private:
  const KernletHopperParams& params_;
  const TensorArg& out_;
  StagingTile* staging_;
  int turn_ = 0;
};

}  // namespace kernlet::gemm
