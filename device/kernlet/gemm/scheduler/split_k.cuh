// Adds up the accumulators of a cluster whose blocks have each taken a part of K.
#pragma once

#include <kernlet/gemm/mainloop/pipeline.cuh>
#include <kernlet/ptx/thread.cuh>

namespace kernlet::gemm {

/// Each warp's rows are owned by one block, which adds the others' sums in the order of their
/// ranks. This gives whether that is the calling block. Warps that store together have the same
/// owner.
///
/// The others push their sums into the owner's `stages`, and its `barrier` for this warp counts the
/// bytes. That takes no fence, and no block must wait for another to exit.
template <class Config>
__device__ __forceinline__ bool split_k_reduce(const KernletHopperParams& params,
                                               Accumulators<Config>& accumulators, float4* stages,
                                               unsigned barrier, int warp, bool has_rows) {
  constexpr int kGroups = Config::kPerBand / 4;
  constexpr int kPerWarp = Config::kBands * kGroups * 32;
  constexpr int kTeam = Config::kStoresByWarpgroup ? 4 : 1;
  const KernletTileSchedule& s = params.schedule;
  const ClusterCoord place(s, blockIdx.x);
  const int others = s.split_k.value - 1;
  const int earlier_teams = quotient(warp / kTeam, s.split_k);
  const int owner = warp / kTeam - earlier_teams * s.split_k.value;
  float4* slots = stages + (earlier_teams * kTeam + warp % kTeam) * others * kPerWarp;
  slots += threadIdx.x % 32;

  // After this, no block's MMAs still read its stages.
  ptx::cluster_arrive_relaxed();
  ptx::cluster_wait();
  if (!has_rows) return owner == place.k;

  if (owner != place.k) {
    const int rank = ClusterCoord::rank(s, place.m, place.n, owner);
    const unsigned slot = ptx::map_to_block(
        ptx::shared_address(slots + (place.k - (place.k > owner)) * kPerWarp), rank);
    const unsigned theirs = ptx::map_to_block(barrier, rank);
#pragma unroll
    for (int i = 0; i < Config::kBands * kGroups; ++i) {
      if (accumulators.uses(params, i % kGroups)) {
        ptx::store_async(slot + 32 * i * sizeof(float4),
                         accumulators.vector(i / kGroups, i % kGroups), theirs);
      }
    }
    return false;
  }

  const int groups = Config::kSwapped ? (Config::columns(params) + 31) / 32 * 4 : kGroups;
  if (ptx::elect_one())
    ptx::mbarrier_expect_tx(barrier, others * Config::kBands * groups * 32 * sizeof(float4));
  ptx::mbarrier_wait(barrier, 0);
#pragma unroll 1
  for (int other = 0; other < others; ++other, slots += kPerWarp) {
#pragma unroll
    for (int i = 0; i < Config::kBands * kGroups; ++i) {
      if (!accumulators.uses(params, i % kGroups)) continue;
      const float4 theirs = slots[32 * i];
      float* x = accumulators.fragment(i / kGroups, i % kGroups);
      x[0] += theirs.x;
      x[1] += theirs.y;
      x[2] += theirs.z;
      x[3] += theirs.w;
    }
  }
  return true;
}

}  // namespace kernlet::gemm
