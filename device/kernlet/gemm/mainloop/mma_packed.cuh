// The mainloop of mma.sync for 4-bit weights. Each warp decodes 32 columns of each weight, straight
// into the MMAs' right operands.
#pragma once

#include <kernlet/gemm/mainloop/mma.cuh>

namespace kernlet::gemm {

template <class Config>
class PackedMmaMainloop : public Accumulators<Config> {
 public:
  __device__ PackedMmaMainloop(const KernletPackedMatrix* weights, const WarpOrigin& origin)
      : weights_(weights), left_(origin.column) {}

  __device__ __forceinline__ void start(CopyPipeline<Config>& pipeline, const WorkItem& work) {
    this->clear();
#pragma unroll
    for (int weight = 0; weight < Config::kWeights; ++weight)
      factors_[weight] = WarpDecoder<Config>::factor(weights_[weight], work.tile.batch);
    int depth = weights_[0].columns - work.first_k_tile * PackedTile<Config>::kColumns;
    pipeline.wait();
#pragma unroll 1
    for (int k_tile = 0; k_tile < work.k_tiles; ++k_tile, pipeline.advance()) {
      pipeline.copy(0, 1);
      multiply(pipeline, depth);
      depth -= PackedTile<Config>::kColumns;
    }
  }

  __device__ __forceinline__ void wait_for_mmas(const CopyPipeline<Config>& pipeline) {
    pipeline.finish();
#pragma unroll
    for (int i = 0; i < Config::kBands * Config::kPerBand; ++i)
      this->items[i / Config::kPerBand][i % Config::kPerBand] *=
          factors_[i % Config::kPerBand / 16];
  }

 private:
  using T = typename Config::A;
  static_assert(Config::kWarpColumns == 32 && Config::kBands * kBandRows == Config::kM);
  static constexpr int kGroups = 4 * Config::kWeights;

  __device__ __forceinline__ void multiply(const CopyPipeline<Config>& pipeline, int depth) {
    WarpDecoder<Config> decoders[Config::kWeights];
#pragma unroll
    for (int weight = 0; weight < Config::kWeights; ++weight) {
      const unsigned codes = pipeline.b(weight);
      decoders[weight].open(codes, codes + PackedLoader<Config>::kCodeBytes, left_, depth);
    }
#pragma unroll
    for (int run = 0; run < WarpDecoder<Config>::kRuns; ++run) {
      unsigned b[2][kGroups][2];
#pragma unroll
      for (int weight = 0; weight < Config::kWeights; ++weight) {
        decoders[weight].decode(run, [&](int step, int octet, int half, unsigned items) {
          b[step][4 * weight + octet][half] = items;
        });
      }
#pragma unroll
      for (int i = 0; i < 2 * Config::kBands; ++i) {
        const int step = i / Config::kBands;
        const int band = i % Config::kBands;
        unsigned a[4];
        load_operand<T, true, true>(a, pipeline.a(run / 2), band * kBandRows, run % 2 * 2 + step);
#pragma unroll
        for (int group = 0; group < kGroups; ++group)
          ptx::mma<T, T>(this->fragment(band, group), a, b[step][group]);
      }
    }
  }

  const KernletPackedMatrix* weights_;
  int left_;
  float factors_[Config::kWeights];
};

}  // namespace kernlet::gemm
