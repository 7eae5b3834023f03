// The mainloop for FP8 inputs. Their MMAs add with fewer bits than float32 has. So each k-block is
// summed from zero in temporary registers, and then promoted: added to the accumulators in float32.
// Any scales of that k-block are applied as it is.
#pragma once

#include <kernlet/gemm/mainloop/scales.cuh>
#include <kernlet/gemm/mainloop/wgmma.cuh>

namespace kernlet::gemm {

/// For a warpgroup whose rows start at `top` in the tile.
__device__ inline WarpOrigin first_of_warp(int top) {
  return {top + static_cast<int>(threadIdx.x / 32 % 4) * kBandRows, 0};
}

template <class Config>
class Fp8Mainloop : public Accumulators<Config> {
 public:
  /// The warpgroup's rows start at `top` in the tile. The scales are open at the next work item.
  __device__ Fp8Mainloop(BlockScales<Config>& scales, int top)
      : scales_(scales), a_offset_(top * kKBlockBytes), warpgroup_(top / (64 * Config::kBands)) {}

  /// Each consumer warpgroup calls it once, before its first work item.
  __device__ static void give_first_turn(int warpgroup) {
    if (kTakesTurns && warpgroup == 2) ptx::named_barrier_arrive(kTurnBarrier, 256);
  }

  __device__ __forceinline__ void start(PipelineState<Config>& pipeline, const WorkItem& work) {
    this->clear();
    set_descriptors(pipeline);
    pipeline.consumer_wait();
#pragma unroll 1
    for (int left = work.k_tiles; left > 0;) {
      const int later = Config::kScalesBlocks ? max(left - BlockScales<Config>::kPeriod, 0) : 0;
      if constexpr (Config::kScalesBlocks) add_stage<true>(pipeline, left--, work.ends_short);
#pragma unroll 1
      for (; left > later; --left) add_stage<false>(pipeline, left, work.ends_short);
    }
  }

  __device__ void wait_for_mmas(const PipelineState<Config>&) {}

 private:
  using Scales = typename BlockScales<Config>::OfKBlock;

  /// The widest tiles have registers to spare for only half of their columns at a time.
  static constexpr int kPieces =
      (Config::kBands + Config::kKBlocks) * Config::kPerBand > 192 ? 2 : 1;
  static constexpr int kPerPiece = Config::kPerBand / kPieces;

  /// Two warpgroups fall into turns by themselves, where one promotes while the other multiplies.
  /// Three need barriers for that.
  static constexpr bool kTakesTurns = Config::kWarpgroups == 3;
  static constexpr int kTurnBarrier = 12;

  /// To the start of the pipeline's stage.
  __device__ __forceinline__ void set_descriptors(const PipelineState<Config>& pipeline) {
    a_ = ptx::BlockStart::at(pipeline.a(0) + a_offset_);
    b_ = ptx::BlockStart::at(pipeline.b(0));
    ptx::compute_now(a_.bits);
    ptx::compute_now(b_.bits);
  }

  /// The stage is full, and is the first of `left`. Any instruction between a promotion and the
  /// next MMAs leaves the tensor cores idle, so all else is done while MMAs run.
  template <bool kRefills>
  __device__ __forceinline__ void add_stage(PipelineState<Config>& pipeline, int left,
                                            bool ends_short) {
    const unsigned empty = pipeline.empty_barrier();
    Scales scales[Config::kKBlocks];
#pragma unroll
    for (int i = 0; i < Config::kBands * kPieces; ++i) {
      const int band = i / kPieces;
      const int first = i % kPieces * kPerPiece;
      const bool is_last = i + 1 == Config::kBands * kPieces;
      float partial[Config::kKBlocks][kPerPiece];
      if (kTakesTurns) ptx::named_barrier_sync(kTurnBarrier + warpgroup_, 256);
      ptx::wgmma_fence();
#pragma unroll
      for (int k_block = 0; k_block < Config::kKBlocks; ++k_block) {
        const unsigned offset = k_block * pipeline.k_block_bytes();
        mma_k_block<Config, 2 * kPerPiece>(partial[k_block],
                                           a_.plus(offset).plus(band * kAtomBytes),
                                           b_.plus(offset).plus(2 * first * kKBlockBytes), false);
      }
      ptx::wgmma_commit();
      if (kTakesTurns)
        ptx::named_barrier_arrive(kTurnBarrier + (warpgroup_ == 2 ? 0 : warpgroup_ + 1), 256);
      if (kRefills && i == 0) scales_.refill(left);
#pragma unroll
      for (int k_block = 0; k_block < Config::kKBlocks && Config::kScalesBlocks && i == 0;
           ++k_block)
        scales[k_block] = scales_.next();
      if (is_last) {
        pipeline.advance();
        set_descriptors(pipeline);
        if (left > 1) pipeline.consumer_wait();
      }
      ptx::wgmma_wait<0>();
      if (is_last) pipeline.consumer_release(empty);
#pragma unroll
      for (int k_block = 0; k_block < Config::kKBlocks; ++k_block) {
        // A k-block past the end was not loaded, so its sums are of whatever the stage held.
        if (k_block > 0 && ends_short && left == 1) break;
        const float* sums = partial[k_block];
        ptx::fence_registers<kPerPiece>(partial[k_block]);
#pragma unroll
        for (int j = 0; j < kPerPiece; ++j) {
          this->items[band][first + j] +=
              Config::kScalesBlocks ? sums[j] * scales[k_block](band, first + j) : sums[j];
        }
      }
    }
  }

  BlockScales<Config>& scales_;
  int a_offset_, warpgroup_;
  /// In the next stage.
  ptx::BlockStart a_, b_;
};

}  // namespace kernlet::gemm
