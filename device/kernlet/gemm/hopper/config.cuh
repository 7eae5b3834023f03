// All that is compiled into a Hopper kernel, apart from its epilogue.
#pragma once

#include <kernlet/gemm/hopper/abi.h>

#include <kernlet/gemm/epilogue/fragment.cuh>
#include <kernlet/gemm/problem.cuh>

namespace kernlet::gemm::hopper {

/// The parameters after `Problem` are the members of the host's TileConfig. One or two weights
/// share the tile's `kTileN` columns.
///
/// With `kIsSwapped`, the host has transposed the problem: A holds the weights, and the output is
/// likely to be column-major. The tile's sizes are then only limits, and each call chooses its own.
template <class Problem, int kTileM, int kTileN, int kWarpgroupCount, bool kIsPingPong,
          int kKBlockCount, bool kIsSwapped>
struct Config : Problem {
  using Problem::kItemBytes, Problem::kWeights, Problem::kIsGrouped, Problem::kGathers,
      Problem::kScalesRows, Problem::kScalesBlocks, Problem::kDecodes;
  using Sources = KernletSources<kIsGrouped || kScalesRows || kScalesBlocks, kDecodes>;

  static constexpr int kM = kTileM;
  /// The columns of one MMA, and those of each weight.
  static constexpr int kMmaN = kTileN;
  static constexpr int kN = kTileN / kWeights;
  static constexpr int kWarpgroups = kWarpgroupCount;
  static constexpr bool kPingPong = kIsPingPong;
  static constexpr int kKBlocks = kKBlockCount;
  static constexpr bool kSwapped = kIsSwapped;
  static constexpr bool kStoresByWarpgroup = kSwapped && kMmaN > 64;
  /// Such a tile's results do not go through TMA.
  static constexpr bool kIsNarrow = kSwapped ? kMmaN <= 64 : kN <= 32;
  static_assert(!kSwapped || (kWeights == 1 && kItemBytes == 2 && Problem::kBKMajor && !kPingPong &&
                              !kIsGrouped));
  static_assert(!kDecodes || (!kSwapped && !kPingPong));
  static_assert(!kScalesBlocks || !kPingPong);
  static_assert(!Problem::kGroupsDepth || kKBlocks == 1);

  __device__ static int rows(const KernletHopperParams& params) {
    return kSwapped ? params.schedule.tile_rows : kM;
  }
  __device__ static int columns(const KernletHopperParams& params) {
    return kSwapped ? params.schedule.tile_columns : kN;
  }

  /// Whether the last stage may lack its second k-block. Otherwise TMA fills that with zeros. In a
  /// grouped 16-bit kernel the branch would make ptxas run one MMA at a time.
  static constexpr bool kSkipsKBlock =
      kKBlocks == 2 && (Problem::kIsFp8 || (kItemBytes == 2 && !kIsGrouped && !kDecodes));
  /// Whether the host may have less than a whole k-block loaded.
  static constexpr bool kTakesShortK = !kIsGrouped && !kDecodes;
  /// Whether K may be split within a cluster, and cut into slices.
  static constexpr bool kCanSplitK = !kPingPong && !kIsGrouped;
  static constexpr bool kCanSliceK = kCanSplitK && kWeights == 1;

  static constexpr bool kStaggers = !kPingPong && kWarpgroups > 1;

  static constexpr int kConsumerWarps = 4 * kWarpgroups;
  static constexpr int kWarpsPerTile = kPingPong ? 4 : kConsumerWarps;
  /// Warps divide a tile's rows into bands, which are `kBandStep` apart. Those that decode divide
  /// its columns instead.
  static constexpr int kBands = kM / ((kDecodes ? 1 : kWarpsPerTile) * kBandRows);
  static constexpr int kBandStep = kDecodes ? kBandRows : 64;
  static constexpr int kWarpColumns = kN / (kDecodes ? kWarpsPerTile : 1);
  /// A thread's accumulators in each band.
  static constexpr int kPerBand = kWeights * kWarpColumns / 2;
  /// Each matrix has a producer warp, and a gathered A has a second after those. Several consumer
  /// warpgroups need the registers of a whole producer warpgroup.
  static constexpr int kProducerWarps = 1 + kWeights + kGathers;
  /// At a full barrier: one lane of each warp that uses TMA, and every lane of those that gather.
  static constexpr int kProducerArrivals = kWeights + (kGathers ? 64 : 1);
  /// With few enough accumulators a thread, one warpgroup leaves registers for a second block.
  __device__ static constexpr int blocks_that_fit(bool is_compound) {
    const bool holds_more = is_compound || kScalesRows || kScalesBlocks || kDecodes;
    const int most = kScalesBlocks && kWeights == 2 ? 16 : holds_more ? 32 : 64;
    return kWarpgroups == 1 && kBands * kPerBand <= most ? 2 : 1;
  }
  /// Where there are several consumer warpgroups. A gather keeps each of a lane's rows in a
  /// register.
  static constexpr int kProducerRegisters = kWarpgroups == 2 && !kGathers ? 40 : 56;
  static constexpr int kConsumerRegisters = (512 - kProducerRegisters) / kWarpgroups / 8 * 8;
  static constexpr int kThreads = 32 * (kConsumerWarps + (kWarpgroups > 1 ? 4 : kProducerWarps));
};

}  // namespace kernlet::gemm::hopper
