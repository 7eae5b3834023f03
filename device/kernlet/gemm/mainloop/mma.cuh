// The mainloop of mma.sync. A k-block is four slices of 32 bytes, and each slice's operands are
// read while the last one's MMAs run.
//
// FP8's MMAs may add with fewer bits than float32 has. So each of its k-blocks is summed from zero,
// and then added to the accumulators with any scales.
#pragma once

#include <kernlet/gemm/mainloop/copy_pipeline.cuh>
#include <kernlet/gemm/mainloop/scales.cuh>
#include <kernlet/ptx/mma.cuh>

namespace kernlet::gemm {

/// Reads one slice of the 16 rows from `first` in a tile. For A that is an MMA's operand. For B it
/// is the operands of two MMAs, one after the other.
template <class T, bool kKMajor, bool kIsA>
__device__ __forceinline__ void load_operand(unsigned (&words)[4], unsigned tile, int first,
                                             int slice) {
  const int lane = threadIdx.x % 32;
  const int octet = kIsA ? lane / 8 % 2 : lane / 16;
  const int half = kIsA ? lane / 16 : lane / 8 % 2;
  if constexpr (kKMajor) {
    ptx::load_matrices(words, tile + first * kKBlockBytes +
                                  swizzled_offset(8 * octet + lane % 8, 2 * slice + half));
  } else {
    ptx::load_transposed_matrices(words,
                                  tile + first / 64 * kAtomBytes + 16 * slice * kKBlockBytes +
                                      swizzled_offset(8 * half + lane % 8, first % 64 / 8 + octet));
  }
#pragma unroll
  for (int i = 0; i < 4 && sizeof(T) == 4; ++i) words[i] = ptx::round_to_tf32(words[i]);
}

template <class Config>
class MmaMainloop : public Accumulators<Config> {
 public:
  /// Only scales need `matrices`.
  __device__ MmaMainloop(const KernletMatrix* matrices, const WarpOrigin& origin)
      : scales_(matrices), origin_(origin) {}

  __device__ __forceinline__ void start(CopyPipeline<Config>& pipeline, const WorkItem& work) {
    this->clear();
    if constexpr (Config::kIsInt8) clear_sums();
    scales_.open(work, origin_);
    pipeline.wait();
    Operands operands[2];
    if constexpr (Config::kStages > 1) load(operands[0], pipeline, 0);
    for_each_k_tile(Config::kStages == 1 ? 1 : work.k_tiles, [&] {
      if constexpr (Config::kIsFp8) clear_sums();
#pragma unroll
      for (int slice = 0; slice < 4; ++slice) {
        if constexpr (Config::kStages == 1) {
          if (32 * slice >= pipeline.row_bytes()) break;
          load(operands[slice % 2], pipeline, slice);
        } else {
          if (slice == 3) pipeline.advance();
          load(operands[(slice + 1) % 2], pipeline, (slice + 1) % 4);
          if (slice < 3) pipeline.copy(slice, 3);
        }
        multiply(operands[slice % 2]);
      }
      if constexpr (Config::kIsFp8) {
        typename BlockScales<Config>::OfKBlock scales{};
        if constexpr (Config::kScalesBlocks) scales = scales_.next();
        for_each_sum([&](int band, int i) {
          this->items[band][i] +=
              Config::kScalesBlocks ? sums_[band][i] * scales(band, i) : sums_[band][i];
        });
      }
    });
  }

  __device__ __forceinline__ void wait_for_mmas(const CopyPipeline<Config>& pipeline) {
    pipeline.finish();
    if constexpr (Config::kIsInt8)
      for_each_sum(
          [&](int band, int i) { this->items[band][i] = static_cast<float>(sums_[band][i]); });
  }

 private:
  template <class Multiply>
  __device__ __forceinline__ void for_each_k_tile(int k_tiles, const Multiply& multiply) {
    const int period = Config::kScalesBlocks ? BlockScales<Config>::kPeriod : k_tiles;
#pragma unroll 1
    for (; k_tiles > 0; k_tiles -= period) {
      if constexpr (Config::kScalesBlocks) scales_.refill(k_tiles);
#pragma unroll 1
      for (int left = min(k_tiles, period); left > 0; --left) multiply();
    }
  }

  using A = typename Config::A;
  using B = typename Config::B;
  static_assert(Config::kKBlocks == 1);
  static constexpr int kPairs = Config::kPerBand / 8;
  static constexpr int kPairsOfWeight = kPairs / Config::kWeights;

  __device__ static auto example_sum() {
    if constexpr (Config::kIsInt8) {
      return 0;
    } else {
      return 0.0F;
    }
  }

  struct Operands {
    unsigned a[Config::kBands][4];
    /// For each two groups.
    unsigned b[kPairs][4];
  };

  template <class Visit>
  __device__ __forceinline__ static void for_each_sum(const Visit& visit) {
#pragma unroll
    for (int i = 0; i < Config::kBands * Config::kPerBand; ++i)
      visit(i / Config::kPerBand, i % Config::kPerBand);
  }

  __device__ __forceinline__ void clear_sums() {
    for_each_sum([&](int band, int i) { sums_[band][i] = 0; });
  }

  __device__ __forceinline__ void load(Operands& to, const CopyPipeline<Config>& pipeline,
                                       int slice) const {
#pragma unroll
    for (int band = 0; band < Config::kBands; ++band)
      load_operand<A, Config::kAKMajor, true>(to.a[band], pipeline.a(0), origin_.row + 16 * band,
                                              slice);
#pragma unroll
    for (int pair = 0; pair < kPairs; ++pair) {
      load_operand<B, Config::kBKMajor, false>(to.b[pair], pipeline.b(pair / kPairsOfWeight),
                                               origin_.column + pair % kPairsOfWeight * 16, slice);
    }
  }

  /// It goes along one band and back along the next, so that each MMA shares an operand with the
  /// last.
  __device__ __forceinline__ void multiply(const Operands& operands) {
#pragma unroll
    for (int i = 0; i < Config::kBands * 2 * kPairs; ++i) {
      const int band = i / (2 * kPairs);
      const int group = band % 2 == 0 ? i % (2 * kPairs) : 2 * kPairs - 1 - i % (2 * kPairs);
      const unsigned* b = &operands.b[group / 2][group % 2 * 2];
      if constexpr (Config::kItemBytes == 1) {
        ptx::mma<A, B>(&sums_[band][4 * group], operands.a[band], b);
      } else {
        ptx::mma<A, B>(this->fragment(band, group), operands.a[band], b);
      }
    }
  }

  BlockScales<Config> scales_;
  WarpOrigin origin_;
  /// What 8-bit MMAs add to.
  decltype(example_sum()) sums_[Config::kBands][Config::kPerBand];
};

}  // namespace kernlet::gemm
