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

/// A warp has 1, 2 or 4 staging tiles, and fills them in turn. With `kGroupsRows`, a region's batch
/// is its group, and the rows past its end are another group's.
template <bool kGroupsRows>
class StagingTiles {
 public:
  __device__ StagingTiles(const KernletHopperParams& params, StagingTile* staging)
      : params_(params), staging_(staging) {}

  __device__ __forceinline__ StagingTile& begin() {
    wait_for_staging_tile(params_);
    __syncwarp();
    turn_ = (turn_ + 1) & (params_.staging_tiles - 1);
    return staging_[turn_];
  }

 protected:
  /// With `has_map`, `map` describes `out`.
  template <class Out>
  __device__ __forceinline__ void send(const KernletTensorMap* map, bool has_map,
                                       const TensorArg& out, const WarpRegion& region, int top,
                                       int left, int width) {
    // TMA would write all of a narrower staging tile, over the next tile's columns.
    if (width * sizeof(Out) == StagingTile::kRowBytes && has_map &&
        (!kGroupsRows || top + kBandRows <= region.rows)) {
      ptx::fence_proxy_async();
      __syncwarp();
      const Coord& origin = region.origin;
      if (ptx::elect_one()) {
        ptx::tma_store(
            map,
            {int(origin.column) + left, int(origin.row) + top, kGroupsRows ? 0 : int(origin.batch)},
            ptx::shared_address(&staging_[turn_]));
      }
    } else {
      DirectStore<Out>(out, staging_[turn_]).end(region, top, left, width);
    }
    ptx::tma_store_commit();
  }

  const KernletHopperParams& params_;

 private:
  StagingTile* staging_;
  int turn_ = 0;
};

template <class Out, bool kGroupsRows>
class TmaStore : public StagingTiles<kGroupsRows> {
 public:
  __device__ TmaStore(const KernletHopperParams& params, const TensorArg& out, StagingTile* staging)
      : StagingTiles<kGroupsRows>(params, staging), out_(out) {}

  __device__ __forceinline__ void end(const WarpRegion& region, int top, int left, int width) {
    const KernletHopperParams& params = this->params_;
    this->template send<Out>(&params.out, params.tma_output_mask, out_, region, top, left, width);
  }

 private:
  const TensorArg& out_;
};

/// For a compound epilogue. `more` has the maps of the results after the first.
template <bool kGroupsRows>
class CompoundTmaStore : public StagingTiles<kGroupsRows> {
 public:
  __device__ CompoundTmaStore(const KernletHopperParams& params, const KernletTensorMap (*more)[2],
                              StagingTile* staging)
      : StagingTiles<kGroupsRows>(params, staging), more_(more) {}

  template <class Out>
  __device__ __forceinline__ void end(int stored, const TensorArg& out, const WarpRegion& region,
                                      int top, int left, int width) {
    const KernletHopperParams& params = this->params_;
    const bool has_map =
        stored <= kKernletExtraOutputMaps && (params.tma_output_mask >> stored & 1) != 0;
    this->template send<Out>(stored == 0 ? &params.out : &more_[(stored - 1) / 2][(stored - 1) % 2],
                             has_map, out, region, top, left, width);
  }

 private:
  const KernletTensorMap (*more_)[2];
};

}  // namespace kernlet::gemm
