#include "gemm/plan/strips.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "kernlet/launch/launch_config.h"

namespace kernlet::detail {
namespace {

constexpr std::int64_t kTallest = 32;

/// The bytes of a row of B over those of a row of A.
double share_of_b(const GemmProblem& problem) { return problem.b().is_packed() ? 0.25 : 1; }

/// Each strip reads all of B. Unless that stays in L2, a strip needs enough rows to pay for it.
std::int64_t least_height(const Tiling& tiling, const GemmProblem& problem,
                          const TileCounts& counts) {
  constexpr double kStaysInL2 = 20e6;
  // Blocks with a long epilogue drift apart, until those that are not neighbours miss in L2.
  const std::int64_t least_rows = problem.is_compound() ? 512 : 1024;
  const double bytes =
      static_cast<double>(problem.n() * problem.weights() * problem.k() * problem.item_bytes()) *
      share_of_b(problem);
  const bool reads_again = counts.waves > 1 && bytes > kStaysInL2;
  return std::min(reads_again ? cdiv(least_rows, tiling.rows) : 1, counts.along_m);
}

/// The rows that neighbours read from L2 in each k-block. The last strip may be less high, and in
/// one wave the slowest block decides.
double rows_from_l2(std::int64_t height, const Tiling& tiling, const GemmProblem& problem,
                    const TileCounts& counts) {
  const auto in_strip = [&](std::int64_t its_height) {
    const auto [of_a, of_b] = tiles_of_neighbours(its_height, counts);
    return of_a * tiling.rows + of_b * tiling.columns * share_of_b(problem);
  };
  const std::int64_t last = (counts.along_m - 1) % height + 1;
  if (counts.waves == 1) return std::max(in_strip(height), in_strip(last));
  return std::lerp(in_strip(height), in_strip(last),
                   static_cast<double>(last) / static_cast<double>(counts.along_m));
}

}  // namespace

bool has_one_tile_per_block(const GemmProblem& problem, const TileCounts& counts) {
  return counts.waves == 1 && counts.sliced == 0 && problem.batch() == 1 && !problem.is_grouped();
}

int square_strip_height(const Tiling& tiling, const TileCounts& counts) {
  const auto together = static_cast<double>(std::min(counts.all, counts.resident));
  const double side =
      std::sqrt(together * tiling.columns * tiling.cluster_n / (tiling.rows * tiling.cluster_m));
  const std::int64_t strips = std::lround(static_cast<double>(counts.along_m) / side);
  return static_cast<int>(cdiv(counts.along_m, std::max<std::int64_t>(strips, 1)));
}

int default_strip_height(const Tiling& tiling, const GemmProblem& problem,
                         const TileCounts& counts) {
  return has_one_tile_per_block(problem, counts) ? static_cast<int>(counts.along_m)
                                                 : square_strip_height(tiling, counts);
}

int hopper_strip_height(const Tiling& tiling, const GemmProblem& problem,
                        const TileCounts& counts) {
  if (tiling.cluster() > 1) return default_strip_height(tiling, problem, counts);
  const bool is_direct = has_one_tile_per_block(problem, counts);
  const auto cost = [&](std::int64_t height) {
    // A block that need not divide to find its tile starts sooner.
    constexpr double kOfDividing = 1.2;
    const bool divides = is_direct && height > 1 && height < counts.along_m;
    return rows_from_l2(height, tiling, problem, counts) * (divides ? kOfDividing : 1);
  };
  const std::int64_t most = std::min(counts.along_m, kTallest);
  const std::int64_t least = std::min(least_height(tiling, problem, counts), most);
  // Of equals, the tallest reads B the fewest times.
  return static_cast<int>(
      std::ranges::min(std::views::iota(least, most + 1) | std::views::reverse, {}, cost));
}

std::pair<double, double> tiles_of_neighbours(std::int64_t height, const TileCounts& counts) {
  const double of_a = std::clamp(
      std::max(static_cast<double>(height), kNeighbours / static_cast<double>(counts.along_n)), 1.0,
      kNeighbours);
  return {of_a, kNeighbours / of_a};
}

}  // namespace kernlet::detail
