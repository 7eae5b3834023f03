#include "gemm/hopper/plans.h"

#include <algorithm>

#include "gemm/plan/cost_model.h"
#include "kernlet/launch/launch_config.h"

namespace kernlet::detail {
namespace {

/// For any problem.
constexpr TileConfig kTiles[] = {
    {64, 32, 1, false, 2}, {128, 128, 2, true}, {128, 160, 2, true},
    {128, 192, 2, true},   {128, 256, 2},
};
/// Seven more: these where the operands can be swapped,
constexpr TileConfig kSwappedTiles[] = {
    {64, 64, 1, false, 2, true},   {64, 128, 1, false, 1, true},  {128, 128, 2, false, 1, true},
    {128, 192, 2, false, 1, true}, {128, 256, 2, false, 1, true}, {192, 128, 3, false, 1, true},
    {192, 192, 3, false, 1, true},
};
/// and these where they cannot. Tuning tries both.
constexpr TileConfig kOtherTiles[] = {
    {64, 64, 1, false, 2}, {64, 128, 1},  {128, 64, 2},  {128, 96, 2},
    {128, 128, 2},         {128, 224, 2}, {192, 128, 3},
};

/// A tiling may leave out this many of a swapped tile's rows, and of its columns.
constexpr int kMostUnused = 56;

int multiple_of_eight(std::int64_t size) { return static_cast<int>(cdiv(size, 8) * 8); }

bool can_swap(const GemmProblem& problem) {
  return problem.weights() == 1 && problem.a().k_major && problem.item_bytes() == 2 &&
         size_of(dtype_of(problem.out())) == 2;
}

bool needs_tuning(const TileConfig& tile, const GemmProblem& problem) {
  // Together, the two would take over three seconds to compile.
  if (tile.swapped && tile.n == 256)
    return std::ranges::count(problem.operands, Role::PerItem, &EpilogueOperand::role) > 0;
  return can_swap(problem) && std::ranges::count(kOtherTiles, tile) > 0;
}

// From here on, a problem is oriented for the tile.

bool suits(const TileConfig& tile, const GemmProblem& problem) {
  // FP8 needs a second warpgroup at work while the first promotes its accumulators. It takes the
  // widest tiles in halves, which must be multiples of 32.
  if (problem.item_bytes() == 1 && (tile.ping_pong || tile.n == 224)) return false;
  // A whole warpgroup would have no rows.
  if (tile.m > 64 && problem.m() <= tile.m - 64) return false;
  return tile.n % (problem.weights() * (problem.b().k_major ? 32 : 64)) == 0;
}

/// Adds each way to use clusters.
void add_clusters(std::vector<Tiling>& tilings, const TileConfig& tile, int columns,
                  const GemmProblem& problem, const GpuInfo& gpu) {
  // Sharing a few rows of the caller's A is not worth a cluster.
  const bool few = (tile.swapped ? problem.n() : problem.m()) <= 32;
  tilings.push_back({.tile = tile, .columns = columns});
  if (!few && problem.m() > tile.m)
    tilings.push_back({.tile = tile, .cluster_m = 2, .columns = columns});
  if (!few && problem.n() * problem.weights() > columns)
    tilings.push_back({.tile = tile, .cluster_n = 2, .columns = columns});
  if (tile.ping_pong || tile.stores_by_warpgroup()) return;
  for (const int split : {2, 3, 4, 6, 8}) {
    const Tiling tiling{.tile = tile, .split_k = split, .columns = columns};
    if (k_tiles_of(tile, problem) >= 2 * split && waves_of(tiling, problem, gpu) == 1)
      tilings.push_back(tiling);
  }
}

/// With the fewest rows that need no more waves, so that more multiprocessors load weights.
Tiling shortened(Tiling tiling, const GemmProblem& problem, const GpuInfo& gpu) {
  const std::int64_t waves = waves_of(tiling, problem, gpu);
  tiling.rows = tiling.tile.m - kMostUnused;
  while (waves_of(tiling, problem, gpu) > waves) tiling.rows += 8;
  return tiling;
}

std::vector<Tiling> tilings_with(const TileConfig& tile, const GemmProblem& problem,
                                 const GpuInfo& gpu) {
  std::vector<Tiling> tilings;
  if (!suits(tile, problem)) return tilings;
  if (!tile.swapped) {
    add_clusters(tilings, tile, tile.n, problem, gpu);
    return tilings;
  }
  for (int columns = tile.n - kMostUnused; columns <= tile.n; columns += 8) {
    // Only the least width for each number of tiles.
    if (multiple_of_eight(cdiv(problem.n(), cdiv(problem.n(), columns))) == columns)
      add_clusters(tilings, tile, columns, problem, gpu);
  }
  for (std::size_t i = problem.a().k_major ? tilings.size() : 0; i-- > 0;) {
    if (const Tiling tiling = shortened(tilings[i], problem, gpu); tiling != tilings[i])
      tilings.push_back(tiling);
  }
  return tilings;
}

}  // namespace

std::vector<GemmPlan> hopper_plans(const GemmProblem& problem, const GpuInfo& gpu) {
  std::vector<GemmPlan> plans;
  const auto add = [&](std::span<const TileConfig> tiles) {
    const GemmProblem seen = oriented(tiles.front(), problem);
    for (const TileConfig& tile : tiles) {
      for (const Tiling& tiling : tilings_with(tile, seen, gpu)) {
        plans.push_back({.family = KernelFamily::Hopper,
                         .tiling = tiling,
                         .clocks = estimate_clocks(tiling, seen, gpu),
                         .needs_tuning = needs_tuning(tile, problem)});
      }
    }
  };
  add(kTiles);
  add(kOtherTiles);
  if (can_swap(problem)) add(kSwappedTiles);
  return plans;
}

}  // namespace kernlet::detail
