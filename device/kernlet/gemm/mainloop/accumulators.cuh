// What every mainloop fills, and what the split-K reduction and the epilogue read.
//
// A mainloop derives from Accumulators, and has two more functions. `start(pipeline, k_tiles)`
// consumes that many stages, and may leave MMAs in flight. `finish(pipeline)` waits for those.
#pragma once

#include <kernlet/gemm/mainloop/pipeline.cuh>

namespace kernlet::gemm {

/// A thread's part of a tile, in the layout of epilogue/fragment.cuh.
template <class Config>
struct Accumulators {
  __device__ float operator()(int band, int i) const { return items[band][i]; }

  __device__ __forceinline__ void clear() {
#pragma unroll
    for (int i = 0; i < Config::kBands * Config::kPerBand; ++i)
      items[i / Config::kPerBand][i % Config::kPerBand] = 0;
  }

  float items[Config::kBands][Config::kPerBand];
};

/// Issues the four MMAs of one k-block, for 64 rows from `a` and `kWidth` columns from `b`.
template <class Config, int kWidth, int kCount>
__device__ __forceinline__ void mma_k_block(float (&accumulators)[kCount], unsigned a, unsigned b,
                                            bool accumulate) {
#pragma unroll
  for (int slice = 0; slice < 4; ++slice) {
    ptx::wgmma<Config>(ptx::Width<kWidth>{}, accumulators,
                       ptx::matrix_descriptor<Config::kAKMajor>(a, slice),
                       ptx::matrix_descriptor<Config::kBKMajor>(b, slice), accumulate || slice > 0);
  }
}

}  // namespace kernlet::gemm
