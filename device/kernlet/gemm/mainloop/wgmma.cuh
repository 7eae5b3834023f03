// The mainloop for 16-bit and int8 inputs. One stage's MMAs stay in flight while the next one's are
// issued.
#pragma once

#include <kernlet/gemm/mainloop/pipeline.cuh>
#include <kernlet/ptx/tma.cuh>

namespace kernlet::gemm {

/// Issues the four MMAs of one k-block, for 64 rows from `a` and `kWidth` columns from `b`.
template <class Config, int kWidth, class Sum, int kCount>
__device__ __forceinline__ void mma_k_block(Sum (&accumulators)[kCount], ptx::BlockStart a,
                                            ptx::BlockStart b, bool accumulate) {
#pragma unroll
  for (int slice = 0; slice < 4; ++slice) {
    ptx::wgmma<Config>(ptx::Width<kWidth>{}, accumulators,
                       ptx::matrix_descriptor<Config::kAKMajor>(a, slice),
                       ptx::matrix_descriptor<Config::kBKMajor>(b, slice), accumulate || slice > 0);
  }
}

/// With `kFreesRegisters`, what comes after the MMAs may use the accumulators' registers once it
/// has read them.
template <class Config, bool kFreesRegisters>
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
    if constexpr (kClears) {
#pragma unroll
      for (int i = 0; i < Config::kBands * Config::kPerBand; ++i)
        sums()[i / Config::kPerBand][i % Config::kPerBand] = 0;
      fence();
    }
    if constexpr (Config::kSwapped) {
      run_at_width<Config::kMmaN - 56, Config::kMmaN>(pipeline, work);
    } else {
      run<Config::kMmaN>(pipeline, work);
    }
  }

  __device__ __forceinline__ void wait_for_mmas(const PipelineState<Config>& pipeline) {
    if (!Config::kSwapped) ptx::wgmma_wait<0>();
    fence();
    pipeline.consumer_release(in_use_);
    if constexpr (Config::kIsInt8) {
#pragma unroll
      for (int i = 0; i < Config::kPerBand; ++i)
        this->items[0][i] = static_cast<float>(integers_[0][i]);
    }
  }

 private:
  /// The first MMA ignores what the accumulators hold, but ptxas does not know that. Unless they
  /// are cleared, it keeps them from one tile to the next. For a swapped tile, and before CUDA 12.9
  /// for every tile, it also runs one MMA at a time.
  static constexpr bool kClears = kFreesRegisters || Config::kSwapped ||
                                  (__CUDACC_VER_MAJOR__ == 12 && __CUDACC_VER_MINOR__ < 9);

  /// What the MMAs add to.
  __device__ auto& sums() {
    if constexpr (Config::kIsInt8) {
      return integers_;
    } else {
      return this->items;
    }
  }

  __device__ __forceinline__ void fence() {
#pragma unroll
    for (auto& band : sums()) ptx::fence_registers<Config::kPerBand>(band);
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
      if (Config::kGroupsDepth && k_tile + 1 == work.k_tiles)
        mask_depth(pipeline, work.end - work.begin - 64 * k_tile);
      ptx::wgmma_fence();
#pragma unroll
      for (int i = 0; i < Config::kKBlocks * Config::kBands; ++i) {
        const int k_block = i / Config::kBands;
        const int band = i % Config::kBands;
        if (Config::kSkipsKBlock && k_block > 0 && work.ends_short && k_tile + 1 == work.k_tiles)
          break;
        mma_k_block<Config, kWidth>(
            sums()[band], ptx::BlockStart::at(pipeline.a(k_block) + a_offset_ + band * kAtomBytes),
            ptx::BlockStart::at(pipeline.b(k_block)), k_tile > 0 || k_block > 0);
      }
      ptx::wgmma_commit();
      ptx::wgmma_wait<1>();
      pipeline.consumer_release(in_use_, k_tile > 0);
      in_use_ = pipeline.empty_barrier();
    }
    if (staggers && warpgroup_ + 1 < Config::kWarpgroups)
      ptx::named_barrier_arrive(kStaggerBarrier + warpgroup_ + 1, 256);
  }

  /// A group's last stage also holds what follows the group along K. That becomes zeros in both
  /// matrices, since it may be NaN. Each warpgroup clears all that it reads, so none waits for
  /// another.
  __device__ __forceinline__ void mask_depth(const PipelineState<Config>& pipeline, int depth) {
    if (depth == 64) return;
#pragma unroll 1
    for (int byte = depth * kKBlockBytes + threadIdx.x % 128 * 16; byte < kAtomBytes;
         byte += 128 * 16) {
#pragma unroll
      for (int band = 0; band < Config::kBands; ++band)
        ptx::store_zeros(pipeline.a(0) + a_offset_ + band * kAtomBytes + byte);
#pragma unroll
      for (int atom = 0; 64 * atom < Config::kMmaN; ++atom)
        ptx::store_zeros(pipeline.b(0) + atom * kAtomBytes + byte);
    }
    ptx::fence_proxy_async();
    ptx::named_barrier_sync(kMaskBarrier + threadIdx.x / 128, 128);
  }

  static constexpr int kStaggerBarrier = 4;
  static constexpr int kMaskBarrier = 8;

  int columns_, a_offset_, warpgroup_, stagger_, stages_;
  /// The empty barrier of the stage whose MMAs are in flight.
  unsigned in_use_ = 0;
  /// An 8-bit tile has one band.
  int integers_[1][Config::kIsInt8 ? Config::kPerBand : 1];
};

}  // namespace kernlet::gemm
