// A persistent, warp-specialised GEMM for Hopper. This file joins a tile scheduler, a mainloop and
// an epilogue: producer warps load, and the consumer warpgroups multiply and store.
#pragma once

#include <kernlet/gemm/epilogue/zero_rows.cuh>
#include <kernlet/gemm/hopper/parts.cuh>
#include <kernlet/gemm/mainloop/gather_producer.cuh>
#include <kernlet/gemm/mainloop/short_k.cuh>
#include <kernlet/gemm/scheduler/split_k.cuh>

namespace kernlet::gemm::hopper {

/// A barrier for each consumer warp's split-K reduction follows those of the pipeline.
template <class Config>
__device__ inline unsigned reduction_barrier(const PipelineState<Config>& pipeline, int warp) {
  return pipeline.end() + 8 * warp;
}

/// Computes a consumer warp's part of each of the block's work items.
template <class Config, class Scheduler, class Fused>
__device__ __forceinline__ void consume(const KernletHopperParams& params,
                                        const typename Config::Sources& sources,
                                        Scheduler& scheduler, PipelineState<Config> pipeline,
                                        const Fused& fused, const KernletTensorMap (*maps)[2],
                                        char* memory, int warp) {
  constexpr bool kPingPong = Config::kPingPong;
  const int warpgroup = warp / 4;
  const int top = kPingPong || Config::kDecodes ? 0 : warpgroup * Config::kBands * 64;
  const int left = Config::kDecodes ? warp * Config::kWarpColumns : 0;
  const int turn = kPingPong ? warpgroup : 0;
  const bool has_map = Fused::kIsCompound ? params.tma_output_mask & 1 : params.tma_output_mask;
  if (warp == 0 && has_map && ptx::elect_one()) ptx::prefetch_tensor_map(&params.out);
  if (Config::kTakesShortK && params.row_bytes < kKBlockBytes) clear_past_k(params, pipeline);
  if constexpr (Config::kIsFp8) Fp8Mainloop<Config>::give_first_turn(warpgroup);
  pipeline.find_peers(params.schedule);
  auto store = make_store<Config>(params, fused, maps, memory, warp);
  if constexpr (Scheduler::kReadsMemory) {
    ptx::wait_for_previous_grid_and_trigger_next();
    scheduler.prefetch_ends();
  }
  const bool has_work = !Scheduler::kReadsMemory || scheduler.is_valid(scheduler.first());
  WorkItem work = has_work ? scheduler.work(scheduler.first()) : WorkItem{};
  if (turn == 1) pipeline.advance(work.k_tiles);
  if (!Scheduler::kReadsMemory) ptx::wait_for_previous_grid_and_trigger_next();
  // A tile's first scales are read during the epilogue of the one before.
  BlockScales<Config> scales = make_block_scales<Config>(sources);
  if (has_work) scales.open(work, first_of_warp(top));

  for (unsigned index = scheduler.first() + turn * scheduler.stride(); scheduler.is_valid(index);
       index += (kPingPong ? 2 : 1) * scheduler.stride()) {
    const bool follows_another = kPingPong && index != scheduler.first();
    if (follows_another) work = scheduler.work(index);
    const int down = Config::kDecodes ? 0 : top + warp % 4 * kBandRows;
    WarpRegion region(fused.extent(),
                      {work.tile.batch, work.tile.row + down, work.tile.column + left},
                      Config::kBandStep);
    if (Config::kSwapped) region.limit(Config::rows(params) - down, Config::columns(params));
    if (Config::kGroupsRows) region.limit(work.end - work.tile.row - down, region.columns);
    auto epilogue = make_epilogue<Config>(fused, region);
    if constexpr (Config::kIsNarrow && !Fused::kIsCompound) store.open(region);

    // In ping-pong, each warpgroup's named barrier keeps the two mainloops in turn.
    auto mainloop = make_mainloop<Config, Fused>(params, sources, scales, top, left);
    if (follows_another) ptx::named_barrier_sync(1 + warpgroup, 256);
    mainloop.start(pipeline, work);
    const unsigned next = index + scheduler.stride();
    if constexpr (kPingPong) {
      if (scheduler.is_valid(next)) ptx::named_barrier_arrive(2 - warpgroup, 256);
      // The other warpgroup's tile is as deep as this one, unless groups divide K.
      if (Config::kGroupsDepth && scheduler.is_valid(next)) work = scheduler.work(next);
      pipeline.advance(work.k_tiles);
    } else if (scheduler.is_valid(next)) {
      work = scheduler.work(next);  // While the last MMAs run.
      scales.open(work, first_of_warp(top));
    }
    mainloop.wait_for_mmas(pipeline);

    if (scheduler.is_slice(index)) {
      if (!region.empty()) mainloop.store_partial(params, index, down / kBandRows, left / 8);
      continue;
    }
    if (Config::kCanSplitK && params.schedule.split_k.value > 1 &&
        !split_k_reduce<Config>(params, mainloop, reinterpret_cast<float4*>(memory),
                                reduction_barrier(pipeline, warp), warp, !region.empty()))
      break;
    apply_epilogue<Config>(epilogue, store, mainloop);
  }
  if constexpr (Config::kGroupsRows) {
    const Index block = blockIdx.y * gridDim.x + blockIdx.x;
    ZeroRows{scheduler.last_end(), block * Config::kConsumerWarps + warp,
             gridDim.x * gridDim.y * Config::kConsumerWarps}
        .of(fused);
  }
  if (Fused::kIsCompound || !Config::kIsNarrow) ptx::tma_store_wait<0>();
}

/// The generated source names it after its epilogue and its tile, for profilers.
template <class Config, class Fused>
__global__ void __launch_bounds__(Config::kThreads, Config::blocks_that_fit(Fused::kIsCompound))
    KERNLET_KERNEL_NAME(
        const __grid_constant__ KernletHopperParams params,
        const __grid_constant__ KernletHopperMaps<Config::kWeights, Fused::kIsCompound> tensor_maps,
        const __grid_constant__ Fused fused,
        const __grid_constant__ typename Config::Sources sources) {
  char* memory = ptx::dynamic_shared_memory();
  // The shuffle tells the compiler that all lanes agree.
  const int warp = __shfl_sync(~0U, threadIdx.x / 32, 0);
  auto scheduler = make_scheduler<Config, Fused>(params.schedule, sources);
  constexpr bool kReadsMemory = decltype(scheduler)::kReadsMemory;
  const PipelineState<Config> pipeline(params, ptx::shared_address(memory));
  const bool splits = Config::kCanSplitK && params.schedule.split_k.value > 1;
  const auto wait_for_barrier_init = [&] {
    // If the scheduler reads memory, the consumers do so at the same time as the producers.
    if (kReadsMemory && warp < Config::kConsumerWarps) {
      ptx::named_barrier_arrive(0, Config::kThreads);
      ptx::named_barrier_sync(3, 32 * Config::kConsumerWarps);
    } else {
      ptx::named_barrier_sync(0, Config::kThreads);
    }
    if (pipeline.multicasts()) ptx::cluster_wait();
  };

  if (const int matrix = warp - Config::kConsumerWarps; matrix >= 0) {
    const KernletTensorMap* maps = tensor_maps.maps[min(matrix, Config::kWeights)];
    if (ptx::elect_one()) {
      ptx::prefetch_tensor_map(maps);
      if ((matrix == 0 ? params.a : params.b).has_smaller_box) ptx::prefetch_tensor_map(maps + 1);
    }
    __syncwarp();
    if (pipeline.multicasts()) ptx::cluster_arrive_relaxed();
    if constexpr (Config::kWarpgroups > 1) ptx::give_up_registers<Config::kProducerRegisters>();
    const auto wait_to_start = [&] {
      wait_for_barrier_init();
      if (!kReadsMemory) ptx::wait_for_previous_grid_and_trigger_next();
    };
    if (kReadsMemory) ptx::wait_for_previous_grid_and_trigger_next();
    if (matrix == 0 || (Config::kGathers && matrix == 1 + Config::kWeights)) {
      if constexpr (Config::kGathers) {
        GatherProducer<Config>(sources.matrices[0], matrix != 0, pipeline)
            .run(scheduler, wait_to_start);
      } else {
        TmaProducer<Config, true>(params, maps, 0, pipeline).run(scheduler, wait_to_start);
      }
    } else if (matrix <= Config::kWeights) {
      make_weight_producer(params, sources, maps, Config::kWeights == 1 ? 1 : matrix, pipeline)
          .run(scheduler, wait_to_start);
    } else {
      wait_for_barrier_init();
    }
    // Every thread takes part in the reduction's cluster barrier.
    if (splits) {
      __syncwarp();
      ptx::cluster_arrive_relaxed();
      ptx::cluster_wait();
    }
  } else {
    // A warp initialises one barrier at a time, however many of its lanes ask, so all share the
    // work.
    if (ptx::elect_one()) {
#pragma unroll 1
      for (int stage = warp; stage < params.stages; stage += Config::kConsumerWarps)
        pipeline.init_barriers(stage);
      if (Config::kCanSplitK) ptx::mbarrier_init(reduction_barrier(pipeline, warp), 1);
      ptx::fence_mbarrier_init();
    }
    __syncwarp();
    if (pipeline.multicasts()) ptx::cluster_arrive_relaxed();
    wait_for_barrier_init();
    if constexpr (Config::kWarpgroups > 1) ptx::take_registers<Config::kConsumerRegisters>();
    consume(params, sources, scheduler, pipeline, fused, tensor_maps.maps, memory, warp);
  }
}

}  // namespace kernlet::gemm::hopper
