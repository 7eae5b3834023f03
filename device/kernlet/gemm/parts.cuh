// Chooses a tensor-core kernel's tile scheduler and its epilogue, which every engine shares.
#pragma once

#include <kernlet/gemm/epilogue/compound_warp.cuh>
#include <kernlet/gemm/epilogue/warp_epilogue.cuh>
#include <kernlet/gemm/scheduler/grouped_scheduler.cuh>

namespace kernlet::gemm {

template <class Config, class Fused>
__device__ __forceinline__ auto make_scheduler(const KernletTileSchedule& schedule,
                                               const typename Config::Sources& sources) {
  if constexpr (Config::kGroupsRows) {
    return GroupedRowsScheduler<Config::kM>(schedule, sources.groups);
  } else if constexpr (Config::kGroupsDepth) {
    return GroupedDepthScheduler(schedule, sources.groups);
  } else {
    return TileScheduler < Config::kCanSliceK && !Fused::kIsCompound > (schedule);
  }
}

template <class Config, class Fused>
__device__ __forceinline__ auto make_epilogue(const Fused& fused, const WarpRegion& region) {
  if constexpr (Fused::kIsCompound) {
    static_assert(!Config::kSwapped);
    return CompoundWarpEpilogue<Fused, Config::kBands, Config::kWarpColumns>(fused, region);
  } else {
    return WarpEpilogue<Fused, Config::kBands, Config::kWarpColumns, Config::kSwapped>(fused,
                                                                                       region);
  }
}

/// Gives the epilogue one accumulator for each weight.
template <class Config, class Epilogue, class Store, class Mainloop>
__device__ __forceinline__ void apply_epilogue(Epilogue& epilogue, Store& store,
                                               const Mainloop& mainloop) {
  if constexpr (Config::kWeights == 1) {
    epilogue.store(store, mainloop);
  } else {
    epilogue.store(store, mainloop,
                   [&](int band, int i) { return mainloop(band, Config::kWarpColumns / 2 + i); });
  }
}

}  // namespace kernlet::gemm
