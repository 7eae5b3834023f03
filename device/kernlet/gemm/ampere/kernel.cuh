// A GEMM for every GPU since Ampere. All of a block's warps copy, multiply and store. It has the
// Hopper kernel's tile schedulers and epilogues.
#pragma once

#include <kernlet/gemm/ampere/abi.h>

#include <kernlet/gemm/ampere/config.cuh>
#include <kernlet/gemm/epilogue/zero_rows.cuh>
#include <kernlet/gemm/mainloop/mma.cuh>
#include <kernlet/gemm/mainloop/mma_packed.cuh>
#include <kernlet/gemm/parts.cuh>

namespace kernlet::gemm::ampere {

template <class Config>
__device__ __forceinline__ auto make_mainloop(const typename Config::Sources& sources,
                                              const WarpOrigin& origin) {
  if constexpr (Config::kDecodes) {
    return PackedMmaMainloop<Config>(sources.packed, origin);
  } else if constexpr (Config::kScalesRows) {
    return RowScaledMainloop<Config, MmaMainloop<Config>>({sources.matrices, origin},
                                                          sources.matrices, origin);
  } else {
    return MmaMainloop<Config>(sources.matrices, origin);
  }
}

template <class Fused>
__device__ __forceinline__ auto make_store(const Fused& fused, StagingTile& staging) {
  if constexpr (Fused::kIsCompound) {
    return CompoundDirectStore{staging};
  } else {
    return DirectStore<typename Fused::Out>(fused.out, staging);
  }
}

/// A block takes one work item, since a loop over several would hold registers that the mainloop
/// needs. The generated source names it after its epilogue and its tile, for profilers.
template <class Config, class Fused>
__global__ void __launch_bounds__(Config::kThreads, 1)
    KERNLET_KERNEL_NAME(const __grid_constant__ KernletAmpereParams params,
                        const __grid_constant__ Fused fused,
                        const __grid_constant__ typename Config::Sources sources) {
  char* memory = ptx::dynamic_shared_memory();
  // The shuffle tells the compiler that all lanes agree.
  const int warp = __shfl_sync(~0U, threadIdx.x / 32, 0);
  const WarpOrigin origin{warp / Config::kWarpsAlongN * Config::kBands * kBandRows,
                          warp % Config::kWarpsAlongN * Config::kWarpColumns};
  auto scheduler = make_scheduler<Config, Fused>(params.schedule, sources);
  const unsigned index =
      params.schedule.one_tile_per_block ? 0 : blockIdx.z * gridDim.y + blockIdx.y;
  ptx::wait_for_previous_grid_and_trigger_next();
  if constexpr (Config::kGroupsRows) {
    const unsigned blocks = min(gridDim.y, 128U);
    // A scheduler only moves forward, so this asks a copy.
    if (auto copy = scheduler; index < blocks)
      ZeroRows{copy.last_end(), index * Config::kWarps + warp, blocks * Config::kWarps}.of(fused);
  }
  if (!scheduler.is_valid(index)) return;

  const WorkItem work = scheduler.work(index);
  CopyPipeline<Config> pipeline(sources, work, ptx::shared_address(memory));
  auto mainloop = make_mainloop<Config>(sources, origin);
  mainloop.start(pipeline, work);
  // Any earlier, the operands would take registers that the mainloop needs.
  const int top = work.tile.row + origin.row;
  WarpRegion region(fused.extent(), {work.tile.batch, top, work.tile.column + origin.column},
                    kBandRows);
  if (Config::kGroupsRows) region.limit(work.end - top, region.columns);
  auto epilogue = make_epilogue<Config>(fused, region);
  mainloop.wait_for_mmas(pipeline);

  if (!scheduler.is_slice(index)) {
    // The staging tiles take the place of the stages.
    auto store = make_store(fused, reinterpret_cast<StagingTile*>(memory)[warp]);
    apply_epilogue<Config>(epilogue, store, mainloop);
  } else if (!region.empty()) {
    mainloop.store_partial(params, index, origin.row / kBandRows, origin.column / 8);
  }
}

}  // namespace kernlet::gemm::ampere
