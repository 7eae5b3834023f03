#include "gemm/hopper/plan.h"

#include <algorithm>

#include "base/text.h"
#include "gemm/hopper/cost.h"
#include "kernlet/launch/launch_config.h"

namespace kernlet::detail {
namespace {

/// For any problem.
constexpr HopperTile kTiles[] = {
    {64, 32, 1, false, 2}, {128, 128, 2, true}, {128, 160, 2, true},
    {128, 192, 2, true},   {128, 256, 2},
};
/// Seven more: these where the operands can be swapped,
constexpr HopperTile kSwappedTiles[] = {
    {64, 64, 1, false, 2, true},   {64, 128, 1, false, 1, true},  {128, 128, 2, false, 1, true},
    {128, 192, 2, false, 1, true}, {128, 256, 2, false, 1, true}, {192, 128, 3, false, 1, true},
    {192, 192, 3, false, 1, true},
};
/// and these where they cannot. Tuning tries both.
constexpr HopperTile kOtherTiles[] = {
    {64, 64, 1, false, 2}, {64, 128, 1},  {128, 64, 2},  {128, 96, 2},
    {128, 128, 2},         {128, 224, 2}, {192, 128, 3},
};

/// A plan may leave out this many of a swapped tile's rows, and of its columns.
constexpr int kMostUnused = 56;

int multiple_of_eight(std::int64_t size) { return static_cast<int>(cdiv(size, 8) * 8); }

bool can_swap(const Problem& problem) {
  return problem.weights == 1 && problem.a_along_k && size_of(dtype_of(problem.a)) == 2 &&
         size_of(dtype_of(problem.out)) == 2;
}

// From here on, a problem is oriented for the tile.

bool suits(const HopperTile& tile, const Problem& problem) {
  // FP8 needs a second warpgroup at work while the first moves its sums. It takes the widest tiles
  // in halves, which must be multiples of 32.
  if (size_of(dtype_of(problem.a)) == 1 && (tile.ping_pong || tile.width == 224)) return false;
  // A whole warpgroup would have no rows.
  if (tile.m > 64 && problem.m() <= tile.m - 64) return false;
  return tile.width % (problem.weights * (problem.b_along_k ? 32 : 64)) == 0;
}

/// Adds each way to use clusters.
void add_clusters(std::vector<HopperPlan>& plans, const HopperTile& tile, int width,
                  const Problem& problem) {
  const auto plan = [&](KernletPairing pairing, int split) {
    return HopperPlan{tile, pairing, split, tile.m, width};
  };
  // Sharing a few rows of the caller's A is not worth a cluster.
  const bool few = (tile.swapped ? problem.n() : problem.m()) <= 32;
  plans.push_back(plan(KernletPairing::None, 1));
  if (!few && problem.m() > tile.m) plans.push_back(plan(KernletPairing::SharingB, 1));
  if (!few && problem.n() * problem.weights > width)
    plans.push_back(plan(KernletPairing::SharingA, 1));
  if (tile.ping_pong || tile.stores_by_groups()) return;
  for (const int split : {2, 3, 4, 6, 8}) {
    if (steps_of(tile, problem) >= 2 * split &&
        waves_of(plan(KernletPairing::None, split), problem) == 1)
      plans.push_back(plan(KernletPairing::None, split));
  }
}

/// With the fewest rows that need no more waves, so that more multiprocessors load weights.
HopperPlan shortened(HopperPlan plan, const Problem& problem) {
  const std::int64_t waves = waves_of(plan, problem);
  for (plan.rows = plan.tile.m - kMostUnused; waves_of(plan, problem) > waves;) plan.rows += 8;
  return plan;
}

std::vector<HopperPlan> plans_with(const HopperTile& tile, const Problem& problem) {
  std::vector<HopperPlan> plans;
  if (!suits(tile, problem)) return plans;
  if (!tile.swapped) {
    add_clusters(plans, tile, tile.width, problem);
    return plans;
  }
  for (int width = tile.width - kMostUnused; width <= tile.width; width += 8) {
    // Only the least width for each number of tiles.
    if (multiple_of_eight(cdiv(problem.n(), cdiv(problem.n(), width))) == width)
      add_clusters(plans, tile, width, problem);
  }
  for (std::size_t i = problem.a_along_k ? plans.size() : 0; i-- > 0;) {
    if (const HopperPlan plan = shortened(plans[i], problem); plan != plans[i])
      plans.push_back(plan);
  }
  return plans;
}

}  // namespace

std::int64_t steps_of(const HopperTile& tile, const Problem& problem) {
  return cdiv(problem.k() * size_of(dtype_of(problem.a)), 128 * tile.blocks);
}

std::string HopperPlan::to_string() const {
  const std::string pairs = pairing == KernletPairing::None
                                ? ""
                                : cat(", in pairs that share ", shares_weights() ? 'B' : 'A');
  return cat(tile.swapped ? width : rows, " x ", tile.swapped ? rows : width, " tiles",
             tile.swapped ? ", swapped" : "", tile.ping_pong ? ", ping-pong" : "", pairs,
             split > 1 ? cat(", K split in ", split) : "");
}

std::vector<HopperPlan> rank_plans(const Problem& problem, double clocks_per_item) {
  std::vector<std::pair<double, HopperPlan>> ranked;
  const auto add = [&](std::span<const HopperTile> tiles) {
    const Problem seen = oriented(tiles.front(), problem);
    for (const HopperTile& tile : tiles) {
      for (const HopperPlan& plan : plans_with(tile, seen))
        ranked.emplace_back(cost_of(plan, seen, clocks_per_item), plan);
    }
  };
  add(kTiles);
  add(kOtherTiles);
  if (can_swap(problem)) add(kSwappedTiles);
  std::ranges::sort(ranked);
  std::vector<HopperPlan> plans(ranked.size());
  std::ranges::transform(ranked, plans.begin(), [](const auto& entry) { return entry.second; });
  return plans;
}

HopperPlan untuned_plan(const Problem& problem, std::span<const HopperPlan> ranked) {
  const bool reads_matrix =
      std::count(problem.roles, problem.roles + problem.operand_count, Role::PerItem) > 0;
  return *std::ranges::find_if(ranked, [&](const HopperPlan& plan) {
    // Together, the two would take over three seconds to compile.
    if (reads_matrix && plan.tile.swapped && plan.tile.width == 256) return false;
    return !can_swap(problem) || std::ranges::count(kOtherTiles, plan.tile) == 0;
  });
}

}  // namespace kernlet::detail
