// A persistent, warp-specialised GEMM for Hopper. This file joins a tile scheduler, a mainloop and
// an epilogue: one producer warp loads, and the consumer warpgroups multiply and store.
#pragma once

#include <kernlet/gemm/epilogue/transposing_store.cuh>
#include <kernlet/gemm/epilogue/warp_epilogue.cuh>
#include <kernlet/gemm/hopper/config.cuh>
#include <kernlet/gemm/mainloop/tma_producer.cuh>
#include <kernlet/gemm/mainloop/wgmma.cuh>
#include <kernlet/gemm/mainloop/wgmma_fp8.cuh>
#include <kernlet/gemm/scheduler/split_k.cuh>

namespace kernlet::gemm::hopper {

template <class Config>
__device__ __forceinline__ auto make_mainloop(const KernletHopperParams& params, int top) {
  if constexpr (Config::kItemBytes == 1) {
    return Fp8Mainloop<Config>(params, top);
  } else {
    return WgmmaMainloop<Config>(params, top);
  }
}

template <class Config, class Out>
__device__ __forceinline__ auto make_store(const KernletHopperParams& params, const TensorArg& out,
                                           char* memory, int warp) {
  auto* staging = reinterpret_cast<StagingTile*>(memory + params.staging_offset);
  if constexpr (Config::kStoresByWarpgroup) {
    return TransposingStore<Out>(params, out, staging, warp);
  } else if constexpr (Config::kSwapped) {
    return DirectStore<Out, true>(out, staging[warp]);
  } else {
    return TmaStore<Out>(params, out, staging + warp * params.staging_tiles);
  }
}

/// Computes a consumer warp's part of each of the block's tiles. `tile` is the first, or in
/// ping-pong that of the first warpgroup.
template <class Config, class Scheduler, class Fused>
__device__ __forceinline__ void consume(const KernletHopperParams& params,
                                        const Scheduler& scheduler, PipelineState<Config> pipeline,
                                        const Fused& fused, char* memory, int warp,
                                        TileCoord tile) {
  constexpr bool kPingPong = Config::kPingPong;
  const int warpgroup = warp / 4;
  const int top = kPingPong ? 0 : warpgroup * Config::kBands * 64;
  const int turn = kPingPong ? warpgroup : 0;
  auto store = make_store<Config, typename Fused::Out>(params, fused.out, memory, warp);
  if (turn == 1) pipeline.advance(scheduler.k_tiles());
  ptx::wait_for_previous_grid();

  for (unsigned index = scheduler.first() + turn * scheduler.stride(); scheduler.is_valid(index);
       index += (kPingPong ? 2 : 1) * scheduler.stride()) {
    const bool follows_another = kPingPong && index != scheduler.first();
    if (follows_another) tile = scheduler.tile(index);
    const int down = top + warp % 4 * kBandRows;
    WarpRegion region(fused.out, {tile.batch, tile.row + down, tile.column}, 64);
    if (Config::kSwapped) region.limit(Config::rows(params) - down, Config::columns(params));
    WarpEpilogue<Fused, Config::kBands, Config::kN, Config::kSwapped> epilogue(fused, region);

    // In ping-pong, each warpgroup's named barrier keeps the two mainloops in turn.
    auto mainloop = make_mainloop<Config>(params, top);
    if (follows_another) ptx::named_barrier_sync(1 + warpgroup, 256);
    mainloop.start(pipeline, scheduler.k_tiles());
    const unsigned next = index + scheduler.stride();
    if constexpr (kPingPong) {
      if (scheduler.is_valid(next)) ptx::named_barrier_arrive(2 - warpgroup, 256);
      pipeline.advance(scheduler.k_tiles());
    } else if (scheduler.is_valid(next)) {
      tile = scheduler.tile(next);  // While the last MMAs run.
    }
    mainloop.finish(pipeline);

    if (!kPingPong && !Config::kStoresByWarpgroup && params.split_k.value > 1) {
      const bool owns = split_k_reduce<Config>(params, mainloop, reinterpret_cast<float4*>(memory),
                                               warp, !region.empty());
      ptx::cluster_arrive();
      if (!owns) break;
    }
    if constexpr (Config::kWeights == 1) {
      epilogue.store(store, mainloop);
    } else {
      epilogue.store(store, mainloop,
                     [&](int band, int i) { return mainloop(band, Config::kN / 2 + i); });
    }
  }
  ptx::tma_store_wait<0>();
}

template <class Config, class Fused>
__global__ void __launch_bounds__(Config::kThreads,
                                  Config::kWarpgroups == 1 && Config::kMmaN <= 128 ? 2 : 1)
    kernel(const __grid_constant__ KernletHopperParams params,
           const __grid_constant__ KernletHopperInputs<Config::kWeights> inputs,
           const __grid_constant__ Fused fused) {
  constexpr int kProducerWarp = Config::kConsumerWarps;
  extern __shared__ __align__(1024) char memory[];
  const TileScheduler<Config> scheduler(params);
  const PipelineState<Config> pipeline(params, ptx::shared_address(memory));
  // The shuffle tells the compiler that all lanes agree.
  const int warp = __shfl_sync(~0U, threadIdx.x / 32, 0);

  if (warp == kProducerWarp && ptx::elect_one()) {
    for (int matrix = 0; matrix <= Config::kWeights; ++matrix) {
      const KernletTiledAxis& axis = matrix == 0 ? params.a : params.b;
      ptx::prefetch_tensor_map(&inputs.maps[matrix][0]);
      if (axis.last_rows != axis.rows) ptx::prefetch_tensor_map(&inputs.maps[matrix][1]);
    }
    if (params.tma_store) ptx::prefetch_tensor_map(&params.out);
  }
  // A warp initialises one barrier at a time, however many of its lanes ask, so all share the work.
  if (warp < kProducerWarp && ptx::elect_one()) {
#pragma unroll 1
    for (int stage = warp; stage < params.stages; stage += Config::kConsumerWarps)
      pipeline.init_barriers(stage);
    ptx::fence_mbarrier_init();
  }
  __syncwarp();
  if (pipeline.multicasts()) ptx::cluster_arrive_relaxed();
  const TileCoord tile = scheduler.tile(scheduler.first());
  __syncthreads();
  if (pipeline.multicasts()) ptx::cluster_wait();

  if (warp >= kProducerWarp) {
    if constexpr (Config::kWarpgroups > 1)
      ptx::give_up_registers<Config::kWarpgroups == 2 ? 40 : 56>();
    if (warp == kProducerWarp) produce(params, inputs.maps, scheduler, pipeline, tile);
    // Every thread takes part in the reduction's two cluster barriers.
    if (params.split_k.value > 1) {
      ptx::cluster_arrive_relaxed();
      ptx::cluster_wait();
      ptx::cluster_arrive_relaxed();
    }
  } else {
    if constexpr (Config::kWarpgroups > 1)
      ptx::take_registers<Config::kWarpgroups == 2 ? 232 : 152>();
    consume(params, scheduler, pipeline, fused, memory, warp, tile);
  }
  if (params.split_k.value > 1) ptx::cluster_wait();
}

}  // namespace kernlet::gemm::hopper
