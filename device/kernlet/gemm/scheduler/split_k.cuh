// Adds up the accumulators of a cluster whose blocks have each taken a part of K.
#pragma once

#include <kernlet/gemm/mainloop/accumulators.cuh>
#include <kernlet/gemm/scheduler/tile_scheduler.cuh>
#include <kernlet/ptx/thread.cuh>

namespace kernlet::gemm {

/// Each warp's rows are added up by one block, always in the same order. This gives whether that is
/// the calling block. The partial sums pass through `stages`, which must stay as they are until the
/// cluster's next barrier.
template <class Config>
__device__ __forceinline__ bool split_k_reduce(const KernletHopperParams& params,
                                               Accumulators<Config>& accumulators, float4* stages,
                                               int warp, bool has_rows) {
  constexpr int kPerBand = Config::kPerBand;
  constexpr int kFragments = Config::kBands * kPerBand / 4;
  const int split = params.split_k.value;
  const bool owns = warp - quotient(warp, params.split_k) * split == blockIdx.x;
  float4* mine = stages + warp * kFragments * 32 + threadIdx.x % 32;
  const auto fragment = [&](int i) {
    return &accumulators.items[4 * i / kPerBand][4 * i % kPerBand];
  };
  // In runs of 32 columns, so that several reads are in flight.
  const auto used = [&](int i) {
    return !Config::kSwapped || 8 * i % Config::kMmaN / 32 * 32 < Config::columns(params);
  };
  ptx::named_barrier_sync(1, 32 * Config::kConsumerWarps);
  if (has_rows && !owns) {
#pragma unroll
    for (int i = 0; i < kFragments; ++i) {
      const float* x = fragment(i);
      if (used(i)) mine[32 * i] = {x[0], x[1], x[2], x[3]};
    }
  }
  ptx::cluster_arrive();
  ptx::cluster_wait();
#pragma unroll 1
  for (int other = 0; other < (has_rows && owns ? split - 1 : 0); ++other) {
    const unsigned theirs =
        ptx::map_to_block(ptx::shared_address(mine), other + (other >= blockIdx.x));
#pragma unroll
    for (int i = 0; i < kFragments; ++i) {
      if (!used(i)) continue;
      const float4 v = ptx::load_from_cluster(theirs + 32 * i * sizeof(float4));
      float* x = fragment(i);
      x[0] += v.x;
      x[1] += v.y;
      x[2] += v.z;
      x[3] += v.w;
    }
  }
  return owns;
}

}  // namespace kernlet::gemm
