#pragma once

#include <string>

#include "gemm/plan/repacking.h"
#include "gemm/plan/tiling.h"

namespace kernlet::detail {

enum class KernelFamily : std::uint8_t {
  Portable,
  Hopper,
  CutlassSimt,  ///< Exact float32.
  CutlassSm80,
  CutlassSm89,  ///< CutlassSm80, with FP8.
  CutlassSm90,
  CutlassSm100,  ///< Block-scaled NVFP4.
};

inline bool is_cutlass(KernelFamily family) { return family >= KernelFamily::CutlassSimt; }

/// How a problem is to run. It is plain data.
struct GemmPlan {
  KernelFamily family;
  Tiling tiling{};
  Repacking repacking{};
  /// Of the pipeline, for the cost model.
  int stages = 0;
  /// The cost model's estimate, or only a rank where it does not apply.
  double clocks = 0;
  /// Each tile is a compile, so some are chosen only by tuning.
  bool needs_tuning = false;
};

}  // namespace kernlet::detail
