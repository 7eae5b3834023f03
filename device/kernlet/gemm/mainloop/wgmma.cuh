// The mainloop for 16-bit inputs. One stage's MMAs stay in flight while the next one's are issued.
#pragma once

#include <kernlet/gemm/mainloop/accumulators.cuh>

namespace kernlet::gemm {

template <class Config>
class WgmmaMainloop : public Accumulators<Config> {
 public:
  /// The warpgroup's rows start at `top` in the tile.
  __device__ WgmmaMainloop(const KernletHopperParams& params, int top)
      : columns_(Config::columns(params)), a_offset_(top * kKBlockBytes), lane_(threadIdx.x % 32) {}

  __device__ __forceinline__ void start(PipelineState<Config>& pipeline, int k_tiles) {
    if constexpr (Config::kSwapped) {
      // Unless the loops start from defined registers, ptxas runs one MMA at a time.
      this->clear();
      fence();
      run_at_width<Config::kMmaN - 56, Config::kMmaN>(pipeline, k_tiles);
    } else {
      run<Config::kMmaN>(pipeline, k_tiles);
    }
  }

  __device__ __forceinline__ void finish(const PipelineState<Config>& pipeline) {
    if (!Config::kSwapped) ptx::wgmma_wait<0>();
    fence();
    pipeline.consumer_release(in_use_, lane_);
  }

 private:
  __device__ __forceinline__ void fence() {
#pragma unroll
    for (auto& band : this->items) ptx::fence_registers<Config::kPerBand>(band);
  }

  /// An MMA's width is part of the instruction, so a swapped tile has a loop for each of its eight
  /// widths. This is a binary search for the call's one.
  template <int kLeast, int kMost>
  __device__ __forceinline__ void run_at_width(PipelineState<Config>& pipeline, int k_tiles) {
    constexpr int kMiddle = (kLeast + kMost) / 16 * 8;
    if constexpr (kLeast == kMost) {
      run<kMost>(pipeline, k_tiles);
      ptx::wgmma_wait<0>();
    } else if (columns_ <= kMiddle) {
      run_at_width<kLeast, kMiddle>(pipeline, k_tiles);
    } else {
      run_at_width<kMiddle + 8, kMost>(pipeline, k_tiles);
    }
  }

  template <int kWidth>
  __device__ __forceinline__ void run(PipelineState<Config>& pipeline, int k_tiles) {
    __builtin_assume(!Config::kSwapped || k_tiles > 0);
#pragma unroll 1
    for (int k_tile = 0; k_tile < k_tiles; ++k_tile, pipeline.advance()) {
      pipeline.consumer_wait();
      ptx::wgmma_fence();
#pragma unroll
      for (int i = 0; i < Config::kKBlocks * Config::kBands; ++i) {
        const int k_block = i / Config::kBands;
        const int band = i % Config::kBands;
        mma_k_block<Config, kWidth>(this->items[band],
                                    pipeline.a(k_block) + a_offset_ + band * kAtomBytes,
                                    pipeline.b(k_block), k_tile > 0 || k_block > 0);
      }
      ptx::wgmma_commit();
      ptx::wgmma_wait<1>();
      pipeline.consumer_release(in_use_, lane_, k_tile > 0);
      in_use_ = pipeline.empty_barrier();
    }
  }

  int columns_, a_offset_, lane_;
  /// The empty barrier of the stage whose MMAs are in flight.
  unsigned in_use_ = 0;
};

}  // namespace kernlet::gemm
