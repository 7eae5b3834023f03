// A compound epilogue alone, on the CPU or any GPU. Its accumulators are operands: the sums that
// another kernel stored, or zeros. A backward pass that is fused into no GEMM runs here too.
#pragma once

#include <kernlet/gemm/epilogue/compound_warp.cuh>
#include <kernlet/gemm/epilogue/direct_store.cuh>
#include <kernlet/gemm/epilogue/zero_rows.cuh>
#include <kernlet/gemm/scheduler/groups.cuh>

namespace kernlet::gemm {

/// A block's four warps each take one band of a tile of 64 rows. The grid's z is the batch.
template <class Fused, int kColumns, bool kGroupsRows>
__global__ void __launch_bounds__(128)
    KERNLET_KERNEL_NAME(const __grid_constant__ Fused fused,
                        const __grid_constant__ KernletGroups groups) {
  __shared__ StagingTile staging[4];
  const int warp = threadIdx.x / 32;
  CompoundDirectStore store{staging[warp]};
  const auto run = [&](Index batch, Index top, Index end) {
    top += warp * kBandRows;
    WarpRegion region(fused.extent(), {batch, top, Index{blockIdx.x} * kColumns}, 64);
    if (kGroupsRows) region.limit(static_cast<int>(end - top), kColumns);
    CompoundWarpEpilogue<Fused, 1, kColumns>(fused, region).store(store);
  };
  if constexpr (kGroupsRows) {
    GroupCursor<64> cursor(groups);
    for (unsigned slot = blockIdx.y; cursor.seek(slot); slot += gridDim.y) {
      const auto found = cursor.find(slot);
      run(found.rows.group, found.rows.begin + Index{slot - found.first_slot} * 64, found.rows.end);
    }
    const Index block = Index{blockIdx.y} * gridDim.x + blockIdx.x;
    ZeroRows{cursor.last_end(), 4 * block + warp, Index{4} * gridDim.x * gridDim.y}.of(fused);
  } else {
    const Index rows = fused.extent().sizes[1];
    for (Index top = Index{blockIdx.y} * 64; top < rows; top += Index{gridDim.y} * 64)
      run(blockIdx.z, top, rows);
  }
}

}  // namespace kernlet::gemm
