// Chooses the Hopper kernel's producers, mainloop and store.
#pragma once

#include <kernlet/gemm/epilogue/narrow_store.cuh>
#include <kernlet/gemm/epilogue/transposing_store.cuh>
#include <kernlet/gemm/hopper/config.cuh>
#include <kernlet/gemm/mainloop/tma_producer.cuh>
#include <kernlet/gemm/mainloop/wgmma.cuh>
#include <kernlet/gemm/mainloop/wgmma_fp8.cuh>
#include <kernlet/gemm/mainloop/wgmma_packed.cuh>
#include <kernlet/gemm/parts.cuh>

namespace kernlet::gemm::hopper {

/// `maps` are those of the problem's `matrix`-th matrix.
template <class Config>
__device__ __forceinline__ auto make_weight_producer(const KernletHopperParams& params,
                                                     const typename Config::Sources& sources,
                                                     const KernletTensorMap* maps, int matrix,
                                                     const PipelineState<Config>& pipeline) {
  if constexpr (Config::kDecodes) {
    return PackedProducer<Config>(params, maps, sources.packed[matrix - 1], matrix - 1, pipeline);
  } else {
    return TmaProducer<Config, false>(params, maps, matrix, pipeline);
  }
}

template <class Config>
__device__ __forceinline__ auto make_block_scales(const typename Config::Sources& sources) {
  if constexpr (Config::kScalesBlocks) {
    return BlockScales<Config>(sources.matrices);
  } else {
    return BlockScales<Config>(nullptr);
  }
}

/// Whether the epilogue holds more than a few values beside the accumulators.
template <class Fused>
__device__ constexpr bool needs_registers() {
  if constexpr (Fused::kIsCompound) {
    return true;
  } else {
    return OperandLoaders<typename Fused::Roles, 1, kFetchedGroups, false>::kGroupRegisters > 0;
  }
}

/// The warpgroup's rows start at `top` in the tile, and the warp's columns at `left`.
template <class Config, class Fused>
__device__ __forceinline__ auto make_mainloop(const KernletHopperParams& params,
                                              const typename Config::Sources& sources,
                                              BlockScales<Config>& scales, int top, int left) {
  const auto unscaled = [&] {
    if constexpr (Config::kDecodes) {
      return PackedMainloop<Config>(sources.packed, left);
    } else if constexpr (Config::kIsFp8) {
      return Fp8Mainloop<Config>(scales, top);
    } else {
      return WgmmaMainloop < Config, Config::kIsInt8 || needs_registers<Fused>() > (params, top);
    }
  };
  if constexpr (Config::kScalesRows) {
    return RowScaledMainloop<Config, decltype(unscaled())>(unscaled(), sources.matrices,
                                                           first_of_warp(top));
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
  } else if constexpr (Config::kIsNarrow) {
    static_assert(Config::kBands == 1);
    return NarrowStore<typename Fused::Out, Config::kSwapped>(fused.out, staging[warp]);
  } else {
    return TmaStore<typename Fused::Out, Config::kGroupsRows>(
        params, fused.out, staging + warp * params.staging_tiles);
  }
}

}  // namespace kernlet::gemm::hopper
