// What every mainloop fills, and what the split-K reduction and the epilogue read.
//
// A mainloop derives from Accumulators, and has two more functions. `start(pipeline, work)`
// consumes a work item's stages, and may leave MMAs in flight. `wait_for_mmas(pipeline)` waits for
// those.
#pragma once

#include <kernlet/gemm/epilogue/fragment.cuh>
#include <kernlet/gemm/scheduler/tile_scheduler.cuh>
#include <kernlet/ptx/descriptor.cuh>

namespace kernlet::gemm {

using ptx::kAtomBytes;
using ptx::kKBlockBytes;

/// Where a warp's part starts in a tile. The column is within each weight's part.
struct WarpOrigin {
  int row, column;
};

/// A thread's part of a tile, in the layout of epilogue/fragment.cuh.
template <class Config>
struct Accumulators {
  __device__ float operator()(int band, int i) const { return items[band][i]; }

  /// Stores a warp's bands as the partial sums of a slice of K, for the fix-up kernel. They keep
  /// the registers' layout, and start at the tile's `first_band`-th band and `first_group`-th
  /// group.
  template <class Params>
  __device__ __forceinline__ void store_partial(const Params& params, unsigned index,
                                                int first_band, int first_group) {
    constexpr int kGroups = Config::kPerBand / 4;
    constexpr int kOfTile = Config::kMmaN / 8;
    constexpr int kBandsApart = Config::kBandStep / kBandRows;
    const Index slot = Index{index - params.schedule.whole_tiles} * gridDim.x + blockIdx.x;
    float4* to = static_cast<float4*>(params.partials) + threadIdx.x % 32 +
                 (slot * (Config::kM / kBandRows) + first_band) * kOfTile * 32 + first_group * 32;
#pragma unroll
    for (int i = 0; i < Config::kBands * kGroups; ++i) {
      if (uses(params, i % kGroups))
        to[(i / kGroups * kBandsApart * kOfTile + i % kGroups) * 32] =
            vector(i / kGroups, i % kGroups);
    }
  }

  /// The four items of a band's `group`-th 8 columns.
  __device__ float* fragment(int band, int group) { return &items[band][4 * group]; }

  /// The same, for a vector store. That would put the accumulators in the same register banks as
  /// FP8's partial sums, which slows the promotion. Adding zero gives the store registers of its
  /// own.
  __device__ float4 vector(int band, int group) {
    const float* x = fragment(band, group);
    if (Config::kIsFp8) return {x[0] + 0.0F, x[1] + 0.0F, x[2] + 0.0F, x[3] + 0.0F};
    return {x[0], x[1], x[2], x[3]};
  }

  /// Whether the call uses that group, or one near it. It answers for runs of 32 columns, so that
  /// several transfers are in flight between branches.
  template <class Params>
  __device__ static bool uses(const Params& params, int group) {
    if constexpr (Config::kSwapped) return group / 4 * 32 < Config::columns(params);
    return true;
  }

  __device__ __forceinline__ void clear() {
#pragma unroll
    for (int i = 0; i < Config::kBands * Config::kPerBand; ++i)
      items[i / Config::kPerBand][i % Config::kPerBand] = 0;
  }

  float items[Config::kBands][Config::kPerBand];
};

}  // namespace kernlet::gemm
