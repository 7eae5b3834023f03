#include "gemm/hopper/plan.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "kernlet/launch/launch_config.h"

namespace kernlet::detail {
namespace {

/// Each is a compile, so there are no more than twelve.
constexpr HopperTile kTiles[] = {
    {64, 32, 1, false, 2}, {64, 64, 1, false, 2}, {64, 128, 1},        {128, 64, 2},
    {128, 96, 2},          {128, 128, 2},         {128, 128, 2, true}, {128, 160, 2, true},
    {128, 192, 2, true},   {128, 224, 2},         {128, 256, 2},       {192, 128, 3},
};

/// The blocks that an H100 runs at once, for each size of cluster. A cluster must fit in one of the
/// chip's groups of multiprocessors, which leaves some over.
constexpr std::int64_t kCapacity[] = {0, 132, 132, 117, 120, 0, 102, 0, 120};

bool suits(const HopperTile& tile, const Problem& problem) {
  // FP8 needs a second warpgroup at work while the first moves its sums. It takes the widest tiles
  // in halves, which must be multiples of 32.
  if (size_of(dtype_of(problem.a)) == 1 && (tile.ping_pong || tile.width == 224)) return false;
  // A whole warpgroup would have no rows.
  if (tile.m > 64 && problem.m() <= tile.m - 64) return false;
  return tile.width % (problem.weights * (problem.b_along_k ? 32 : 64)) == 0;
}

std::int64_t blocks_of(const HopperPlan& plan, const Problem& problem) {
  return problem.batch() * cdiv(problem.m(), plan.unit_rows()) *
         cdiv(problem.n() * problem.weights, plan.unit_width()) * plan.cluster();
}

/// A little more than the largest: limits that are close get in each other's way.
double slowest(double a, double b, double c) {
  const auto fourth = [](double x) { return x * x * (x * x); };
  return std::sqrt(std::sqrt(fourth(a) + fourth(b) + fourth(c)));
}

/// In clocks, roughly. The constants were fitted to rank plans, on over 200 shapes.
double cost(const HopperPlan& plan, const Problem& problem, double clocks_per_item) {
  const auto real = [](std::int64_t value) { return static_cast<double>(value); };
  const HopperTile& tile = plan.tile;
  const std::int64_t blocks = blocks_of(plan, problem);
  const double item = size_of(dtype_of(problem.a));
  const double waves = real(cdiv(blocks, kCapacity[plan.cluster()]));
  const double depth = real(cdiv(steps_of(tile, problem), plan.split) * tile.blocks);
  const double rows = real(std::min<std::int64_t>(tile.m, problem.m()));
  const double down = real(cdiv(problem.m(), tile.m));

  // One multiprocessor's 128 bytes of K: the tensor cores, the rows that come in, the loader's
  // code.
  const double multiply = tile.m * tile.width / 32.0 * (item == 1 && tile.groups == 1 ? 1.73 : 1);
  const double loop =
      depth * slowest(multiply, 2.63 * (rows + tile.width), 100 + 78.0 / tile.blocks);
  const double epilogue = 6.3 * tile.m * tile.width * clocks_per_item / problem.weights;
  const double work = tile.ping_pong
                          ? loop + (waves - 1) * std::max(loop, epilogue) + 1.2 * epilogue
                          : waves * (loop + epilogue);

  // Neighbours that want the same rows of B get part of a pair's saving without asking.
  const double of_a = plan.pairing == KernletPairing::SharingA ? 0.13 : 0.26;
  const double of_b = plan.pairing == KernletPairing::SharingB           ? 0.5
                      : plan.pairing == KernletPairing::None && down > 1 ? 0.79
                                                                         : 1;
  const double from_l2 =
      real(blocks) * depth * (of_a * real(problem.m()) / down + of_b * tile.width) / 26;
  const double weights = real(problem.n() * problem.weights) * real(problem.k()) * item;
  const double others = real(problem.m()) * (real(problem.k()) * item / 2 + real(problem.n()));
  const double from_memory = real(problem.batch()) * (weights + others) / 2000;

  const double start = 9.3 * (rows + tile.width) + (plan.pairing == KernletPairing::None ? 0 : 910);
  const double meeting = plan.split == 1 ? 0 : 1520 + 0.72 * rows * tile.width;
  return slowest(work, from_l2, from_memory) + start + meeting;
}

}  // namespace

std::int64_t steps_of(const HopperTile& tile, const Problem& problem) {
  return cdiv(problem.k() * size_of(dtype_of(problem.a)), 128 * tile.blocks);
}

std::string HopperPlan::to_string() const {
  constexpr const char* kPairings[] = {"", ", in pairs that share B", ", in pairs that share A"};
  return cat(tile.m, " x ", tile.width, " tiles", tile.ping_pong ? ", ping-pong" : "",
             kPairings[static_cast<int>(pairing)], split > 1 ? cat(", K split in ", split) : "");
}

std::vector<HopperPlan> rank_plans(const Problem& problem, double clocks_per_item) {
  std::vector<std::pair<double, HopperPlan>> ranked;
  const auto add = [&](const HopperPlan& plan) {
    ranked.emplace_back(cost(plan, problem, clocks_per_item), plan);
  };
  for (const HopperTile& tile : kTiles) {
    if (!suits(tile, problem)) continue;
    add({tile});
    if (problem.m() > tile.m) add({tile, KernletPairing::SharingB});
    if (problem.m() > 32 && problem.n() * problem.weights > tile.width)
      add({tile, KernletPairing::SharingA});
    for (const int split : {2, 3, 4, 6, 8}) {
      const HopperPlan plan{tile, KernletPairing::None, split};
      if (!tile.ping_pong && steps_of(tile, problem) >= 2 * split &&
          blocks_of(plan, problem) <= kCapacity[split])
        add(plan);
    }
  }
  std::ranges::sort(ranked);
  std::vector<HopperPlan> plans(ranked.size());
  std::ranges::transform(ranked, plans.begin(), [](const auto& entry) { return entry.second; });
  return plans;
}

}  // namespace kernlet::detail
