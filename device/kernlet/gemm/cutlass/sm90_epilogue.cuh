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
  using Arguments = Fused;
  using Params = Fused;

  struct SharedStorage {
    StagingTile staging[kWarps];
  };

  static Params to_underlying_arguments(const ProblemShape&, const Fused& fused, void*) {
    return fused;
  }
  static bool can_implement(const ProblemShape&, const Fused&) { return true; }
  static size_t get_workspace_size(const ProblemShape&, const Fused&) { return 0; }
  template <class... Rest>
  static cutlass::Status initialize_workspace(const Rest&...) {
    return cutlass::Status::kSuccess;
  }

  CUTLASS_HOST_DEVICE explicit EpilogueCollective(const Fused& fused) : fused_(fused) {}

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
    StagingTile& staging = reinterpret_cast<SharedStorage*>(shared)->staging[warp];
    WarpEpilogue<Fused, kBands, 2 * kPerBand>(
        fused_, {origin.batch, origin.row + warp * kBandRows, origin.column}, kWarps * kBandRows)
        .store(DirectStore<typename Fused::Out>(fused_.out, staging),
               [&](int band, int i) { return values[band * kPerBand + i]; });
  }

 private:
  const Fused& fused_;
};

}  // namespace kernlet::gemm
