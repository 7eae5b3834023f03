#pragma once

#include <string>

#include "gemm/plan/repacking.h"
#include "gemm/plan/tiling.h"

namespace kernlet::detail {

enum class KernelFamily : std::uint8_t {
  Portable,
  Hopper,
  Ampere,
  CutlassSimt,  ///< Exact float32.
  CutlassSm80,
  CutlassSm89,  ///< CutlassSm80, with FP8.
  CutlassSm90,
  CutlassSm100,  ///< Block-scaled NVFP4.
};

inline bool is_cutlass(KernelFamily family) { return family >= KernelFamily::CutlassSimt; }

/// Whether it is one of kernlet's own tensor-core kernels, which take every epilogue.
inline bool is_native(KernelFamily family) {
  return family == KernelFamily::Hopper || family == KernelFamily::Ampere;
}

/// How a problem is to run. It is plain data.
struct GemmPlan {
  KernelFamily family;
  Tiling tiling{};
  Repacking repacking{};
  /// Of the pipeline. Only the Ampere kernel compiles them in.
  int stages = 0;
  /// The blocks of the Ampere kernel that share a multiprocessor.
  int occupancy = 1;
  /// The cost model's estimate, or only a rank where it does not apply.
  double clocks = 0;
  /// Each tile is a compile, so some are chosen only by tuning.
  bool needs_tuning = false;
};

/// Of each weight, for a problem that is not swapped. Each such run has partial reductions of its
/// own.
inline int columns_of_warp(KernelFamily family, const TileConfig& tile, int weights, bool decodes) {
  if (decodes) return 32;
  if (family != KernelFamily::Ampere) return tile.n / std::max(weights, 1);
  return weights == 1 && tile.m * tile.n >= 8192 * tile.warpgroups ? 64 : 32;
}

}  // namespace kernlet::detail
