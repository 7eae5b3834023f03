// The second kernel of a GEMM whose last tiles were cut into slices of K. It adds their partial
// sums in a fixed order, and applies the epilogue.
//
// A kernel of its own needs no flags in memory and no blocks that wait for each other, and it
// spreads the additions over the whole GPU.
#pragma once

#include <kernlet/gemm/epilogue/epilogue.cuh>
#include <kernlet/gemm/epilogue/fragment.cuh>
#include <kernlet/gemm/scheduler/tile_scheduler.cuh>
#include <kernlet/ptx/thread.cuh>

namespace kernlet::gemm {

/// A block of 256 threads takes one band by 64 columns. The grid's x and y say which, and its z is
/// the block's tile among the sliced ones. `fused` is never transposed.
template <class Fused>
__global__ void __launch_bounds__(256)
    KERNLET_KERNEL_NAME(const __grid_constant__ KernletTileSchedule schedule,
                        const __grid_constant__ KernletPartials partials,
                        const __grid_constant__ Fused fused) {
  __shared__ float sums[kBandRows][64 + 2];
  const int log_cluster = schedule.log_cluster_m + schedule.log_cluster_n;
  const TileCoord tile = tile_at(schedule, schedule.whole_tiles + (blockIdx.z >> log_cluster),
                                 ClusterCoord(schedule, blockIdx.z & ((1 << log_cluster) - 1)));
  const bool swapped = partials.swapped != 0;
  const int top = blockIdx.y * kBandRows;
  const int left = blockIdx.x * 64;
  const auto inside = [&](int start, int length, int axis) {
    return static_cast<int>(min(fused.out.sizes[axis] - start, Index{length}));
  };
  const int rows = inside(tile.row, schedule.tile_rows, swapped ? 2 : 1) - top;
  const int columns = inside(tile.column, schedule.tile_columns, swapped ? 1 : 2) - left;

  const int group = threadIdx.x / 32;
  const int lane = threadIdx.x % 32;
  const Index per_tile = partials.tile_m * partials.tile_n / 4;
  const float4* from = static_cast<const float4*>(partials.data) + blockIdx.z * per_tile +
                       (top * partials.tile_n + left * kBandRows) / 4 + threadIdx.x;
  ptx::wait_for_previous_grid_and_trigger_next();
  if (rows <= 0 || columns <= 0) return;

  if (8 * group < columns) {
    float4 sum = {0, 0, 0, 0};
#pragma unroll 8
    for (int slice = 0; slice < schedule.k_slices; ++slice) {
      const float4 part = __ldcg(from + slice * gridDim.z * per_tile);
      sum = {sum.x + part.x, sum.y + part.y, sum.z + part.z, sum.w + part.w};
    }
    const int column = 8 * group + lane % 4 * 2;
    *reinterpret_cast<float2*>(&sums[lane / 4][column]) = {sum.x, sum.y};
    *reinterpret_cast<float2*>(&sums[lane / 4 + 8][column]) = {sum.z, sum.w};
  }
  __syncthreads();

  // Neighbouring threads take neighbouring items of a row of the output.
#pragma unroll
  for (int step = 0; step < kBandRows * 64 / 256; ++step) {
    const int i = 256 * step + threadIdx.x;
    const int row = swapped ? i % kBandRows : i / 64;
    const int column = swapped ? i / kBandRows : i % 64;
    if (row >= rows || column >= columns) continue;
    const Index down = tile.row + top + row;
    const Index across = tile.column + left + column;
    fused.apply_and_store({tile.batch, swapped ? across : down, swapped ? down : across},
                          sums[row][column]);
  }
}

}  // namespace kernlet::gemm
