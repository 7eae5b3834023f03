// kernlet's epilogue, in the place of one of CUTLASS's for Hopper.
#pragma once

#include <cutlass/cutlass.h>
#include <cutlass/gemm/gemm.h>
#include <cutlass/numeric_types.h>

#include <cute/tensor.hpp>
#include <kernlet/gemm/epilogue/warp_epilogue.cuh>

namespace kernlet::gemm {

/// The strides of a (M or N, K, batch) operand.
template <bool kKMajor>
using Strides = cute::conditional_t<kKMajor, cute::Stride<int64_t, cute::_1, int64_t>,
                                    cute::Stride<cute::_1, int64_t, int64_t>>;

using ProblemShape = cute::Shape<int, int, int, int>;

/// The `kWarps` warps lie along M, 16 rows each.
template <class Fused, int kWarps>
class EpilogueCollective {
 public:
  using ElementAccumulator = float;
  using ElementC = void;
  using ElementD = float;
  using StrideC = Strides<true>;
  using StrideD = Strides<true>;
  struct Params {
    Fused fused;
    /// If not null, a tile's batch is its slice of K, and its sums go here for the fix-up kernel.
    float4* partials;
  };
  using Arguments = Params;

  struct SharedStorage {
    StagingTile staging[kWarps];
  };

  static Params to_underlying_arguments(const ProblemShape&, const Params& params, void*) {
    return params;
  }
  static bool can_implement(const ProblemShape&, const Params&) { return true; }
  static size_t get_workspace_size(const ProblemShape&, const Params&) { return 0; }
  template <class... Rest>
  static cutlass::Status initialize_workspace(const Rest&...) {
    return cutlass::Status::kSuccess;
  }

  CUTLASS_HOST_DEVICE explicit EpilogueCollective(const Params& params)
      : fused_(params.fused), partials_(params.partials) {}

  template <class Tile, class Coordinates, class Accumulators, class Mma, class Residue>
  CUTLASS_DEVICE void operator()(ProblemShape, Tile tile, Coordinates at,
                                 const Accumulators& accumulators, Mma, Residue, int thread,
                                 char* shared) const {
    using namespace cute;
    const Coord origin{get<3>(at), Index{get<0>(at)} * size<0>(tile),
                       Index{get<1>(at)} * size<1>(tile)};
    constexpr int kPerBand = decltype(size<0>(accumulators))::value;
    constexpr int kBands = decltype(size<1>(accumulators))::value;
    static_assert(kBands * kWarps * kBandRows == size<0>(Tile{}) &&
                  kPerBand == size<1>(Tile{}) / 2);
    const int warp = thread / 32;
    // CuTe's own indexing would take the compiler many seconds.
    const float* values = accumulators.data();
    if (partials_) {
      const Index tiles_m = ceil_div(fused_.out.sizes[1], size<0>(tile));
      const Index tiles_n = ceil_div(fused_.out.sizes[2], size<1>(tile));
      const Index slot = (origin.batch * tiles_n + get<1>(at)) * tiles_m + get<0>(at);
      constexpr int kGroups = kPerBand / 4;
      float4* to = partials_ + (slot * kBands * kWarps + warp) * kGroups * 32 + thread % 32;
      if (origin.row + warp * kBandRows >= fused_.out.sizes[1]) return;
#pragma unroll
      for (int i = 0; i < kBands * kGroups; ++i) {
        const float* x = values + 4 * i;
        to[(i / kGroups * kWarps * kGroups + i % kGroups) * 32] = {x[0], x[1], x[2], x[3]};
      }
      return;
    }
    StagingTile& staging = reinterpret_cast<SharedStorage*>(shared)->staging[warp];
    WarpEpilogue<Fused, kBands, 2 * kPerBand>(
        fused_, {origin.batch, origin.row + warp * kBandRows, origin.column}, kWarps * kBandRows)
        .store(DirectStore<typename Fused::Out>(fused_.out, staging),
               [&](int band, int i) { return values[band * kPerBand + i]; });
  }

 private:
  const Fused& fused_;
  float4* partials_;
};

}  // namespace kernlet::gemm
