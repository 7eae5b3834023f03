// Chooses the Hopper kernel's tile scheduler, mainloop and epilogue.
#pragma once

#include <kernlet/gemm/epilogue/compound_warp.cuh>
#include <kernlet/gemm/epilogue/register_store.cuh>
#include <kernlet/gemm/epilogue/transposing_store.cuh>
#include <kernlet/gemm/epilogue/warp_epilogue.cuh>
#include <kernlet/gemm/hopper/config.cuh>
#include <kernlet/gemm/mainloop/wgmma.cuh>
#include <kernlet/gemm/mainloop/wgmma_fp8.cuh>
#include <kernlet/gemm/scheduler/grouped_scheduler.cuh>

namespace kernlet::gemm::hopper {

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
__device__ __forceinline__ auto make_mainloop(const KernletHopperParams& params,
                                              const typename Config::Sources& sources, int top) {
  const auto unscaled = [&] {
    if constexpr (Config::kScalesBlocks) {
      return Fp8Mainloop<Config>(sources.matrices, top);
    } else if constexpr (Config::kItemBytes == 1 && !Config::kIsInt8) {
      return Fp8Mainloop<Config>(nullptr, top);
    } else {
      return WgmmaMainloop < Config, Config::kIsInt8 || Fused::kIsCompound > (params, top);
    }
  };
  if constexpr (Config::kScalesRows) {
    return RowScaledMainloop<Config, decltype(unscaled())>(unscaled(), sources.matrices, top);
  } else {
    return unscaled();
  }
}

template <class Config, class Fused>
__device__ __forceinline__ auto make_store(const KernletHopperParams& params, const Fused& fused,
                                           const KernletTensorMap (*maps)[2], char* memory,
                                           int warp) {
  auto* staging = reinterpret_cast<StagingTile*>(memory + params.staging_offset);
  if constexpr (Fused::kIsCompound) {
    return CompoundTmaStore<Config::kGroupsRows>(params, maps + 1 + Config::kWeights,
                                                 staging + warp * params.staging_tiles);
  } else if constexpr (Config::kStoresByWarpgroup) {
    return TransposingStore<typename Fused::Out>(params, fused.out, staging, warp);
  } else if constexpr (Config::kStoresFromRegisters) {
    static_assert(Config::kBands == 1);
    return RegisterStore<typename Fused::Out>(fused.out);
  } else {
    return TmaStore<typename Fused::Out, Config::kGroupsRows>(
        params, fused.out, staging + warp * params.staging_tiles);
  }
}

template <class Config, class Fused>
__device__ __forceinline__ auto make_epilogue(const Fused& fused, const WarpRegion& region) {
  if constexpr (Fused::kIsCompound) {
    static_assert(!Config::kSwapped);
    return CompoundWarpEpilogue<Fused, Config::kBands, Config::kN>(fused, region);
  } else {
    return WarpEpilogue<Fused, Config::kBands, Config::kN, Config::kSwapped>(fused, region);
  }
}

}  // namespace kernlet::gemm::hopper
