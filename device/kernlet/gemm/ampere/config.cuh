// All that is compiled into an Ampere kernel, apart from its epilogue.
#pragma once

#include <kernlet/gemm/epilogue/fragment.cuh>
#include <kernlet/gemm/problem.cuh>

namespace kernlet::gemm::ampere {

/// One or two weights share the tile's `kTileN` columns. Each warp takes `kColumnsOfWarp` of each.
template <class Problem, int kTileM, int kTileN, int kWarpgroupCount, int kKBlockCount,
          int kColumnsOfWarp, int kStageCount>
struct Config : Problem {
  using Sources = KernletSources<true, Problem::kDecodes>;

  static constexpr int kM = kTileM;
  /// The columns of all the weights, and those of each.
  static constexpr int kMmaN = kTileN;
  static constexpr int kN = kTileN / Problem::kWeights;
  static constexpr int kKBlocks = kKBlockCount;
  /// A single one holds all of K.
  static constexpr int kStages = kStageCount;
  static constexpr bool kSwapped = false;
  static constexpr bool kCanSliceK = !Problem::kIsGrouped && Problem::kWeights == 1;

  static constexpr int kWarpgroups = kWarpgroupCount;
  static constexpr int kWarps = 4 * kWarpgroups;
  static constexpr int kThreads = 32 * kWarps;
  static constexpr int kWarpColumns = kColumnsOfWarp;
  static constexpr int kWarpsAlongN = kN / kWarpColumns;
  /// A warp's bands follow one another.
  static constexpr int kBands = kM / (kWarps / kWarpsAlongN) / kBandRows;
  static constexpr int kBandStep = kBandRows;
  /// A thread's accumulators in each band.
  static constexpr int kPerBand = Problem::kWeights * kWarpColumns / 2;
  static_assert(kBands * kPerBand * kThreads == kM * kMmaN && (kStages > 1 || !Problem::kDecodes));
};

}  // namespace kernlet::gemm::ampere
