// Quantises matrices to an 8-bit format.
#pragma once

#include <kernlet/gemm/runs.cuh>
#include <kernlet/gemm/scaling.cuh>

namespace kernlet::gemm {

/// The largest among each `kTeam` threads, which are half a warp or the whole block.
template <int kTeam>
__device__ inline float largest_of_team(float own) {
#pragma unroll
  for (int mask = 1; mask < min(kTeam, 32); mask *= 2)
    own = maximum(own, __shfl_xor_sync(~0U, own, mask));
  if constexpr (kTeam > 32) {
    __shared__ float of_warps[kTeam / 32];
    __syncthreads();
    if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = own;
    __syncthreads();
    for (const float other : of_warps) own = maximum(own, other);
  }
  return own;
}

/// A team of threads takes each scale's block, and reads it twice. The block has `kRows` rows and
/// `kColumns` columns, or all of them if that is 0.
template <class From, class To, int kRows, int kColumns>
__global__ void __launch_bounds__(256)
    quantize(TensorArg from, TensorArg values, TensorArg scales) {
  constexpr int kTeam = kRows == 1 && kColumns == 128 ? 128 / kRun : 256;
  constexpr int kTeams = 256 / kTeam;
  const Index per_batch = scales.sizes[1] * scales.sizes[2];
  const Index count = scales.sizes[0] * per_batch;
  const Index runs = ((kColumns > 0 ? kColumns : from.sizes[2]) + kRun - 1) / kRun;
  for (Index first = Index{blockIdx.x} * kTeams; first < count; first += gridDim.x * kTeams) {
    const Index index = first + threadIdx.x / kTeam;
    const Coord block{index / per_batch, index % per_batch / scales.sizes[2],
                      index % scales.sizes[2]};
    const auto for_each_run = [&](const auto& visit) {
      for (Index i = threadIdx.x % kTeam; index < count && i < kRows * runs; i += kTeam) {
        const Index down = kRows == 1 ? 0 : i / runs;
        const Coord place{block.batch, block.row * kRows + down,
                          block.column * kColumns + (i - down * runs) * kRun};
        if (place.row < from.sizes[1] && place.column < from.sizes[2])
          visit(place, read_run<From>(from, place));
      }
    };
    float largest = 0;
    for_each_run([&](const Coord&, const Items<float, kRun>& run) {
      for (const float item : run.items) largest = maximum(largest, fabsf(item));
    });
    const float scale =
        scale_for<To>(largest_of_team<kTeam>(largest), kColumns > 0 ? kLeastOfBlock : kLeastOfRow);
    if (index < count && threadIdx.x % kTeam == 0) *address<float>(scales, block) = scale;
    for_each_run([&](const Coord& place, Items<float, kRun> run) {
      for (float& item : run.items) item = unscaled<To>(item, scale);
      write_run<To>(values, place, run);
    });
  }
}

}  // namespace kernlet::gemm
