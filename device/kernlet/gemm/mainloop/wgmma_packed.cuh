// The mainloop for 4-bit weights, which it decodes in registers.
//
// Only WGMMA's left operand can be in registers, so the MMAs compute the transposed tile. Each warp
// takes 32 of its columns, as its share of two MMAs. At the end it transposes its sums, and so the
// schedulers and the epilogues see an ordinary tile.
#pragma once

#include <kernlet/gemm/mainloop/packed_producer.cuh>
#include <kernlet/ptx/matrix.cuh>

namespace kernlet::gemm {

template <class Config>
class PackedMainloop : public Accumulators<Config> {
 public:
  /// The warp's columns start at `left` in the tile.
  __device__ PackedMainloop(const KernletPackedMatrix* weights, int left)
      : weights_(weights), left_(left) {}

  __device__ __forceinline__ void start(PipelineState<Config>& pipeline, const WorkItem& work) {
#pragma unroll
    for (int i = 0; i < kMmas * kSums; ++i) sums_[i / kSums][i % kSums] = 0;
    fence();
#pragma unroll
    for (int weight = 0; weight < Config::kWeights; ++weight)
      factors_[weight] = WarpDecoder<Config>::factor(weights_[weight], work.tile.batch);
    int depth = weights_[0].columns - work.first_k_tile * Stages::kColumns;
#pragma unroll 1
    for (int k_tile = 0; k_tile < work.k_tiles; ++k_tile, pipeline.advance()) {
      pipeline.consumer_wait();
      multiply(pipeline, depth, k_tile > 0);
      depth -= Stages::kColumns;
      in_use_ = pipeline.empty_barrier();
    }
  }

  __device__ __forceinline__ void wait_for_mmas(const PipelineState<Config>& pipeline) {
    ptx::wgmma_wait<0>();
    fence();
    pipeline.consumer_release(in_use_);
#pragma unroll
    for (int mma = 0; mma < kMmas; ++mma) {
#pragma unroll
      for (int i = 0; i < kSums; i += 2) {
        float* to = this->fragment(i / 8, 2 * mma + i / 2 % 2) + i / 4 % 2 * 2;
        transpose(&sums_[mma][i], factors_[mma / 2], to);
      }
    }
  }

 private:
  using Stages = PackedStages<Config>;
  static constexpr int kMmas = 2 * Config::kWeights;
  static constexpr int kSums = Config::kM / 2;

  __device__ __forceinline__ void fence() {
#pragma unroll
    for (auto& some : sums_) ptx::fence_registers<kSums>(some);
  }

  /// Each run of a stage is decoded while the last one's MMAs are in flight. `depth` counts the
  /// columns from the stage to the end of K. It may release the stage before this one.
  __device__ __forceinline__ void multiply(const PipelineState<Config>& pipeline, int depth,
                                           bool releases) {
    WarpDecoder<Config> decoders[Config::kWeights];
#pragma unroll
    for (int weight = 0; weight < Config::kWeights; ++weight)
      decoders[weight].open(Stages::codes(pipeline, weight), Stages::scales(pipeline, weight),
                            left_, depth);
#pragma unroll
    for (int run = 0; run < WarpDecoder<Config>::kRuns; ++run) {
#pragma unroll
      for (int weight = 0; weight < Config::kWeights; ++weight) {
        decoders[weight].decode(run, [&](int step, int octet, int half, unsigned items) {
          operands_[run % 2 * 2 + step][2 * weight + octet / 2][octet % 2 + 2 * half] = items;
        });
      }
      ptx::wgmma_fence();
#pragma unroll
      for (int i = 0; i < 2 * kMmas; ++i) {
        const int slice = run % 2 * 2 + i / kMmas;
        ptx::wgmma<typename Config::A>(
            ptx::Width<Config::kM>{}, sums_[i % kMmas], operands_[slice][i % kMmas],
            ptx::matrix_descriptor<true>(ptx::BlockStart::at(pipeline.a(run / 2)), slice));
      }
      ptx::wgmma_commit();
      ptx::wgmma_wait<1>();
      if (run == 0) pipeline.consumer_release(in_use_, releases);
    }
  }

  /// For the warp's matrix of 8 by 8 floats. The instruction moves 16 bits of each.
  __device__ __forceinline__ static void transpose(const float* from, float factor, float* to) {
    const unsigned x = __float_as_uint(from[0]);
    const unsigned y = __float_as_uint(from[1]);
    const unsigned low = ptx::transpose_matrix(__byte_perm(x, y, 0x5410));
    const unsigned high = ptx::transpose_matrix(__byte_perm(x, y, 0x7632));
    to[0] = __uint_as_float(__byte_perm(low, high, 0x5410)) * factor;
    to[1] = __uint_as_float(__byte_perm(low, high, 0x7632)) * factor;
  }

  const KernletPackedMatrix* weights_;
  int left_;
  /// The empty barrier of the stage whose MMAs are in flight.
  unsigned in_use_ = 0;
  float factors_[Config::kWeights];
  /// For each 16 columns of a k-block.
  unsigned operands_[4][kMmas][4];
  float sums_[kMmas][kSums];
};

}  // namespace kernlet::gemm
