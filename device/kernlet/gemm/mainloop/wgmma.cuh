// The mainloop for 16-bit inputs. One stage's MMAs stay in flight while the next one's are issued.
#pragma once

#include <kernlet/gemm/mainloop/accumulators.cuh>

namespace kernlet::gemm {

template <class Config>
class WgmmaMainloop : public Accumulators<Config> {
 public:
  /// The warpgroup's rows start at `top` in the tile.
  __device__ WgmmaMainloop(const KernletHopperParams& params, int top)
      : columns_(Config::columns(params)),
        a_offset_(top * kKBlockBytes),
        warpgroup_(top / (64 * Config::kBands)),
        stagger_(params.stagger),
        stages_(params.stages) {}

  __device__ __forceinline__ void start(PipelineState<Config>& pipeline, const WorkItem& work) {
    if constexpr (Config::kSwapped) {
      // Unless the loops start from defined registers, ptxas runs one MMA at a time.
      this->clear();
      fence();
      run_at_width<Config::kMmaN - 56, Config::kMmaN>(pipeline, work);
    } else {
#if __CUDACC_VER_MAJOR__ == 12 && __CUDACC_VER_MINOR__ < 9
      // Before CUDA 12.9 it does so for every tile.
      this->clear();
      fence();
#endif
      run<Config::kMmaN>(pipeline, work);
    }
  }

  __device__ __forceinline__ void wait_for_mmas(const PipelineState<Config>& pipeline) {
    if (!Config::kSwapped) ptx::wgmma_wait<0>();
    fence();
    pipeline.consumer_release(in_use_);
  }

 private:
  __device__ __forceinline__ void fence() {
#pragma unroll
    for (auto& band : this->items) ptx::fence_registers<Config::kPerBand>(band);
  }

  /// An MMA's width is part of the instruction, so a swapped tile has a loop for each of its eight
  /// widths. This is a binary search for the call's one.
  template <int kLeast, int kMost>
  __device__ __forceinline__ void run_at_width(PipelineState<Config>& pipeline,
                                               const WorkItem& work) {
    constexpr int kMiddle = (kLeast + kMost) / 16 * 8;
    if constexpr (kLeast == kMost) {
      run<kMost>(pipeline, work);
      ptx::wgmma_wait<0>();
    } else if (columns_ <= kMiddle) {
      run_at_width<kLeast, kMiddle>(pipeline, work);
    } else {
      run_at_width<kMiddle + 8, kMost>(pipeline, work);
    }
  }

  template <int kWidth>
  __device__ __forceinline__ void run(PipelineState<Config>& pipeline, const WorkItem& work) {
    __builtin_assume(!Config::kSwapped || work.k_tiles > 0);
    // With fewer k-tiles, a warpgroup could arrive for its next tile before the other had waited.
    const bool staggers = Config::kStaggers && stagger_ > 0 && work.k_tiles >= stages_;
    const int pause = staggers && warpgroup_ > 0 ? work.k_tiles - stagger_ : -1;
#pragma unroll 1
    for (int k_tile = 0; k_tile < work.k_tiles; ++k_tile, pipeline.advance()) {
      if (k_tile == pause) ptx::named_barrier_sync(kStaggerBarrier + warpgroup_, 256);
      pipeline.consumer_wait();
      ptx::wgmma_fence();
#pragma unroll
      for (int i = 0; i < Config::kKBlocks * Config::kBands; ++i) {
        const int k_block = i / Config::kBands;
        const int band = i % Config::kBands;
        if (Config::kSkipsKBlock && k_block > 0 && work.ends_short && k_tile + 1 == work.k_tiles)
          break;
        mma_k_block<Config, kWidth>(this->items[band],
                                    pipeline.a(k_block) + a_offset_ + band * kAtomBytes,
                                    pipeline.b(k_block), k_tile > 0 || k_block > 0);
      }
      ptx::wgmma_commit();
      ptx::wgmma_wait<1>();
      pipeline.consumer_release(in_use_, k_tile > 0);
      in_use_ = pipeline.empty_barrier();
    }
    if (staggers && warpgroup_ + 1 < Config::kWarpgroups)
      ptx::named_barrier_arrive(kStaggerBarrier + warpgroup_ + 1, 256);
  }

  static constexpr int kStaggerBarrier = 4;

  int columns_, a_offset_, warpgroup_, stagger_, stages_;
  /// The empty barrier of the stage whose MMAs are in flight.
  unsigned in_use_ = 0;
};

}  // namespace kernlet::gemm
