#include "gemm/hopper/shared_memory.h"

#include <kernlet/gemm/hopper/abi.h>

#include <algorithm>

#include "gemm/plan/mainloops.h"
#include "kernlet/launch/launch_config.h"

namespace kernlet::detail {
namespace {

constexpr int kStagingTileBytes = 16 * kKBlockBytes;
/// The swizzle repeats after this many bytes.
constexpr int kSwizzleBytes = 8 * kKBlockBytes;
constexpr int kBarrierBytes = 8;
constexpr int kMostStages = 16;
constexpr int kMostCleared = 4;
/// Of weights on their way to a multiprocessor, to keep DRAM busy.
constexpr int kEnoughInFlight = 56 * 1024;
/// Of 4-bit weights. What is in flight at the end arrives all at once, and must then be decoded.
constexpr int kMostPackedInFlight = 70 * 1024;

/// What the other blocks push into the one that owns the most warps.
int reduction_bytes(const Tiling& tiling) {
  const TileConfig& tile = tiling.tile;
  const int teams = tile.stores_by_warpgroup() ? tile.warpgroups : 4 * tile.warpgroups;
  const auto owned = static_cast<int>(cdiv(teams, tiling.split_k));
  return owned * (tiling.split_k - 1) * (4 * tile.m * tile.n / teams);
}

}  // namespace

int loaded_row_bytes(const GemmProblem& problem) {
  if (problem.is_grouped() || problem.b().is_packed()) return kKBlockBytes;
  return round_up(std::min<std::int64_t>(problem.k() * problem.item_bytes(), kKBlockBytes), 16);
}

SharedMemoryLayout::SharedMemoryLayout(const Tiling& tiling, const GemmProblem& problem,
                                       const GpuInfo& gpu) {
  const TileConfig& tile = tiling.tile;
  const int warps = 4 * tile.warpgroups;
  const int a_unit = problem.a().gather.data ? kKernletGatheredRows : problem.a().k_major ? 8 : 64;
  const int a_rows =
      std::min(round_up(std::min<std::int64_t>(tiling.rows, problem.m()), a_unit), tiling.rows);
  const bool decodes = problem.b().is_packed();
  const int b_rows = decodes ? 0 : round_up(tiling.columns, problem.b().k_major ? 8 : 64);
  a_bytes = a_rows * kKBlockBytes;
  k_block_bytes = (a_rows + b_rows) * kKBlockBytes;
  const int packed_bytes = decodes ? packed_stage_bytes(tile, problem.b().encoding) : 0;
  const int stage_bytes = k_block_bytes * tile.k_blocks + packed_bytes;
  const auto rest = [&](int tiles) { return warps * (tiles * kStagingTileBytes + kBarrierBytes); };
  const auto stages_in = [&](int budget, int tiles) {
    return std::min(
        (budget - rest(tiles) - (decodes ? kSwizzleBytes : 0)) / (stage_bytes + 2 * kBarrierBytes),
        kMostStages);
  };
  // Where DRAM is the limit, room for a block of the next kernel is worth more than more stages.
  const int half = half_of_shared_memory(gpu);
  const int in_flight =
      stages_in(half, 1) *
      (decodes ? packed_bytes
               : (tile.swapped ? tiling.rows : tiling.columns) * kKBlockBytes * tile.k_blocks);
  const bool read_once = tile.swapped ? problem.n() <= tiling.columns : problem.m() <= tiling.rows;
  const bool leaves_room = tile.warpgroups == 1 && read_once && in_flight >= kEnoughInFlight;
  const int budget = leaves_room ? half : gpu.shared_bytes;

  stages = stages_in(budget, 1);
  if (decodes) stages = std::min(stages, std::max(kMostPackedInFlight / packed_bytes, 4));
  // Each stage's barriers lengthen the start.
  const std::int64_t waves = TileCounts(tiling, problem, gpu).waves;
  if (waves == 1) {
    const std::int64_t needed =
        cdiv(k_tiles_of(tile, problem), std::int64_t{tiling.split_k} * tiling.k_slices);
    stages = static_cast<int>(std::clamp<std::int64_t>(needed, 2, stages));
  }
  // Each stage must be cleared past a short K, and a tile takes only one.
  if (loaded_row_bytes(problem) < kKBlockBytes)
    stages = static_cast<int>(std::min<std::int64_t>({stages, waves, kMostCleared}));
  staging_offset = std::max(round_up(std::int64_t{stages} * stage_bytes, kSwizzleBytes),
                            reduction_bytes(tiling));
  const auto total = [&](int tiles) {
    return staging_offset + rest(tiles) + stages * 2 * kBarrierBytes;
  };
  // One staging tile also pads the last stage, whose MMAs read a whole tile's rows.
  staging_tiles = tile.is_narrow(problem.weights()) ? 1 : 4;
  while (staging_tiles > 1 && total(staging_tiles) > budget) staging_tiles /= 2;
  barrier_offset = staging_offset + warps * staging_tiles * kStagingTileBytes;
  bytes = total(staging_tiles);
}

}  // namespace kernlet::detail
