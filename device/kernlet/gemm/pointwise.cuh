// A compound epilogue alone, on the CPU or any GPU. Its accumulators are operands: the sums that
// another kernel stored, or zeros. A backward pass that is fused into no GEMM runs here too.
#pragma once

#include <kernlet/gemm/epilogue/compound_warp.cuh>
#include <kernlet/gemm/epilogue/direct_store.cuh>
#include <kernlet/gemm/epilogue/zero_rows.cuh>
#include <kernlet/gemm/scheduler/groups.cuh>

namespace kernlet::gemm {

/// Those that also clear the rows that are in no group.
constexpr unsigned kZeroingBlocks = 512;

/// A block's four warps each take one band of a tile of 64 rows. The grid's x counts the tiles row
/// by row, and its z is the batch. A loop over tiles would hoist addresses into many registers.
template <class Fused, int kColumns, bool kGroupsRows>
__global__ void __launch_bounds__(128)
    KERNLET_KERNEL_NAME(const __grid_constant__ Fused fused,
                        const __grid_constant__ KernletGroups groups) {
  __shared__ StagingTile staging[4];
  const int warp = threadIdx.x / 32;
  const auto tiles_n = static_cast<unsigned>((fused.extent().sizes[2] + kColumns - 1) / kColumns);
  const unsigned slot = blockIdx.x / tiles_n;
  Coord origin{blockIdx.z, Index{slot} * 64 + warp * kBandRows,
               Index{blockIdx.x % tiles_n} * kColumns};
  int end = 0;
  if constexpr (kGroupsRows) {
    GroupCursor<64> cursor(groups);
    // A cursor only moves forward, so this asks a copy.
    if (auto copy = cursor; blockIdx.x < kZeroingBlocks) {
      ZeroRows{copy.last_end(), 4 * blockIdx.x + warp, 4 * min(gridDim.x, kZeroingBlocks)}.of(
          fused);
    }
    if (!cursor.seek(slot)) return;
    const auto found = cursor.find(slot);
    origin.batch = found.rows.group;
    origin.row += found.rows.begin - Index{found.first_slot} * 64;
    end = found.rows.end;
  }
  WarpRegion region(fused.extent(), origin, 64);
  if (kGroupsRows) region.limit(static_cast<int>(end - origin.row), kColumns);
  CompoundDirectStore store{staging[warp]};
  CompoundWarpEpilogue<Fused, 1, kColumns>(fused, region).store(store);
}

}  // namespace kernlet::gemm
