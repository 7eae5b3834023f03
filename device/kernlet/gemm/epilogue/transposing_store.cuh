// The output of a wide swapped tile, for 16-bit items.
//
// A warp has only 32 bytes of each of the output's rows, and storing those costs as much as whole
// lines would. So the warpgroup fills four staging tiles together, transposed, and each warp
// stores one.
#pragma once

#include <kernlet/gemm/epilogue/tma_store.cuh>
#include <kernlet/ptx/barrier.cuh>

namespace kernlet::gemm {

template <class Out>
class TransposingStore {
 public:
  /// `out` is as the swapped kernel sees it. `staging` has the tiles of the block.
  __device__ TransposingStore(const KernletHopperParams& params, const TensorArg& out,
                              StagingTile* staging, int warp)
      : params_(params),
        out_{out.data,
             {out.sizes[0], out.sizes[2], out.sizes[1]},
             {out.strides[0], out.strides[2], out.strides[1]}},
        staging_(staging + warp / 4 * 4 * params.staging_tiles),
        group_(warp / 4),
        member_(warp % 4) {}

  __device__ __forceinline__ TransposingStore& begin() {
    wait_for_staging_tile(params_);
    ptx::named_barrier_sync(1 + group_, 128);
    turn_ = (turn_ + 1) & (params_.staging_tiles - 1);
    return *this;
  }

  template <class>
  __device__ __forceinline__ void put(int group, const Fragment (&fragments)[2], int lane) {
    staging_[4 * turn_ + group / 2].put_transposed<Out>(32 * member_, fragments, lane);
  }

  __device__ __forceinline__ void end(const WarpRegion& region, int top, int left, int) {
    ptx::fence_proxy_async();
    ptx::named_barrier_sync(1 + group_, 128);
    const int offset = kBandRows * member_;
    const Coord& origin = region.origin;
    WarpRegion mine(out_, {origin.batch, origin.column + left + offset, origin.row + top - offset},
                    0);
    mine.limit(region.columns - left - offset, region.rows - top + offset);
    StagingTile& staging = staging_[4 * turn_ + member_];
    if (mine.rows >= kBandRows && mine.columns >= 64 && params_.tma_output_mask) {
      if (ptx::elect_one()) {
        ptx::tma_store(&params_.out,
                       {int(mine.origin.column), int(mine.origin.row), int(origin.batch)},
                       ptx::shared_address(&staging));
      }
    } else if (!mine.empty()) {
      DirectStore<Out>(out_, staging).end(mine, 0, 0, 64);
    }
    ptx::tma_store_commit();
  }

 private:
  static_assert(sizeof(Out) == 2);

  const KernletHopperParams& params_;
  TensorArg out_;
  StagingTile* staging_;
  int group_, member_;
  int turn_ = 0;
};

}  // namespace kernlet::gemm
