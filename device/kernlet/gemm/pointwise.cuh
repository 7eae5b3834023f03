// A compound epilogue alone, on the CPU or any GPU. Its accumulators are operands: the sums that
// another kernel stored, or zeros. A backward pass that is fused into no GEMM runs here too.
#pragma once

#include <kernlet/gemm/epilogue/compound_warp.cuh>
#include <kernlet/gemm/epilogue/direct_store.cuh>

namespace kernlet::gemm {

struct CompoundDirectStore {
  __device__ StagingTile& begin() const {
    __syncwarp();
    return staging;
  }

  template <class Out>
  __device__ __forceinline__ void end(int, const TensorArg& out, const WarpRegion& region, int top,
                                      int left, int width) const {
    DirectStore<Out>(out, staging).end(region, top, left, width);
  }

  StagingTile& staging;
};

/// A block's four warps each take one band of a tile of 64 rows. The grid's z is the batch.
template <class Fused, int kColumns>
__global__ void __launch_bounds__(128) KERNLET_KERNEL_NAME(const __grid_constant__ Fused fused) {
  __shared__ StagingTile staging[4];
  const int warp = threadIdx.x / 32;
  CompoundDirectStore store{staging[warp]};
  for (Index top = Index{blockIdx.y} * 64 + warp * kBandRows; top < fused.extent().sizes[1];
       top += Index{gridDim.y} * 64) {
    const WarpRegion region(fused.extent(), {blockIdx.z, top, Index{blockIdx.x} * kColumns}, 64);
    CompoundWarpEpilogue<Fused, 1, kColumns>(fused, region).store(store);
  }
}

}  // namespace kernlet::gemm
