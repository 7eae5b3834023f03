#include "gemm/hopper/plans.h"

#include <algorithm>

#include "gemm/hopper/shared_memory.h"
#include "gemm/plan/cost_model.h"
#include "gemm/plan/fitted_constants.h"
#include "gemm/plan/mainloops.h"
#include "kernlet/launch/launch_config.h"

namespace kernlet::detail {
namespace {

/// Each tile shape is a separate kernel to compile, so an untuned call considers only up to
/// eleven that the cost model rates best for its kind of problem.
enum ProblemKind : std::uint16_t {
  kForward = 1,
  kRowMajorB = 2,
  /// It has an (M, N) operand. With the widest swapped tile that takes too long to compile.
  kResidual = 4,
  /// The three above can swap their operands, and the rest cannot.
  kUnswapped = 8,
  kFp8 = 16,
  kTwoWeights = 32,
  kCompound = 64,
  /// It has at most 32 columns, as a low-rank adapter's projection down does.
  kThin = 128,
  kGrouped = 256,
};
constexpr int kSwappable = kForward | kRowMajorB | kResidual;

struct Tile {
  TileConfig config;
  /// The kinds of problem that consider it untuned. Tuning tries every tile.
  int kinds;
};

// A stored plan may name any of them, so none is ever removed.
constexpr Tile kTiles[] = {
    {{64, 32, 1, false, 2},
     kForward | kResidual | kUnswapped | kFp8 | kCompound | kGrouped | kThin},
    {{64, 64, 1, false, 2},
     kThin | kSwappable | kUnswapped | kFp8 | kTwoWeights | kCompound | kGrouped},
    {{64, 96, 1}, kFp8},
    {{64, 128, 1}, kUnswapped | kFp8 | kTwoWeights},
    {{64, 192, 1}, kUnswapped | kTwoWeights | kCompound | kGrouped},
    {{128, 64, 2}, kFp8 | kCompound | kGrouped | kThin},
    {{128, 96, 2}, kFp8},
    {{128, 128, 2}, kUnswapped | kFp8 | kTwoWeights | kCompound | kGrouped},
    {{128, 160, 2}, kFp8},
    {{128, 192, 2}, kUnswapped | kFp8 | kTwoWeights | kCompound},
    {{128, 224, 2}, 0},
    {{128, 256, 2},
     kRowMajorB | kResidual | kUnswapped | kFp8 | kTwoWeights | kCompound | kGrouped},
    {{192, 128, 3}, kFp8 | kTwoWeights | kCompound | kGrouped},
    {{192, 192, 3}, kUnswapped | kTwoWeights},
    // Ping-pong.
    {{64, 128, 2, true}, kSwappable | kTwoWeights | kCompound | kGrouped},
    {{64, 256, 2, true}, kTwoWeights | kGrouped},
    {{128, 128, 2, true}, kRowMajorB | kResidual | kUnswapped | kCompound | kGrouped},
    {{128, 160, 2, true}, kForward | kUnswapped},
    {{128, 192, 2, true}, kSwappable | kUnswapped | kTwoWeights | kCompound | kGrouped},
};
/// For a few rows of a quantised result whose blocks need all of a tile's columns.
constexpr Tile kWideTiles[] = {
    {{64, 256, 1}, kUnswapped | kFp8 | kTwoWeights | kCompound | kGrouped}};
constexpr Tile kSwappedTiles[] = {
    {{64, 64, 1, false, 2, true}, kSwappable | kThin},
    {{64, 128, 1, false, 1, true}, kSwappable | kThin},
    {{128, 128, 2, false, 1, true}, kSwappable},
    {{128, 192, 2, false, 1, true}, kSwappable},
    {{128, 256, 2, false, 1, true}, kForward | kRowMajorB},
    {{192, 128, 3, false, 1, true}, 0},
    {{192, 192, 3, false, 1, true}, kSwappable},
};

/// A tiling may leave out this many of a swapped tile's rows, and of its columns.
constexpr int kMostUnused = 56;

bool can_swap(const GemmProblem& problem) {
  return problem.weights() == 1 && !problem.is_compound() && !problem.is_grouped() &&
         problem.a().k_major && problem.item_bytes() == 2 && size_of(dtype_of(problem.out())) == 2;
}

bool has_operand_per_item(const GemmProblem& problem) {
  return std::ranges::count(problem.operands, Role::PerItem, &EpilogueOperand::role) > 0;
}

ProblemKind kind_of(const GemmProblem& problem) {
  if (problem.item_bytes() == 1) return kFp8;
  if (problem.weights() > 1) return kTwoWeights;
  if (problem.is_grouped()) return kGrouped;
  if (problem.is_compound()) return kCompound;
  if (problem.n() <= 32) return kThin;
  if (!can_swap(problem)) return kUnswapped;
  if (has_operand_per_item(problem)) return kResidual;
  return problem.b().k_major ? kForward : kRowMajorB;
}

// From here on, a problem is oriented for the tile.

bool suits(const TileConfig& tile, const GemmProblem& problem) {
  if (problem.b().is_packed()) return true;
  // FP8 needs a second warpgroup at work while the first promotes its accumulators. It takes the
  // widest tiles in halves, which must be multiples of 32. Three warpgroups have fewer registers.
  if (problem.item_bytes() == 1 &&
      (tile.ping_pong || tile.n == 224 || (tile.m == 192 && tile.n == 192)))
    return false;
  if (tile.n % (problem.weights() * problem.column_unit()) != 0) return false;
  if (problem.grouping == Grouping::kDepth && tile.k_blocks > 1) return false;
  // A whole warpgroup would have no rows.
  if (tile.m > 64 && problem.m() <= tile.m - 64) return false;
  return tile.n % (problem.weights() * (problem.b().k_major || problem.weights() == 1 ? 32 : 64)) ==
         0;
}

/// Some compound epilogues hold much in registers, and would spill beside the most accumulators.
/// So would a grouped scheduler beside FP8's two sets, with three warpgroups' fewer registers.
bool leaves_registers(const TileConfig& tile, const GemmProblem& problem) {
  if (tile.warpgroups == 3 && problem.is_grouped() && problem.item_bytes() == 1) return false;
  const int accumulators = tile.m * tile.n / (tile.ping_pong ? 128 : 128 * tile.warpgroups);
  const bool holds_much = has_operand_per_item(problem) || problem.a().gather.data ||
                          problem.outputs.size() > 3 || problem.column_unit() >= 128;
  return !(problem.is_compound() && holds_much) ||
         accumulators <= (tile.warpgroups == 3 ? 64 : 128);
}

double products_of(const GemmProblem& problem) {
  return static_cast<double>(problem.m() * problem.n() * problem.weights()) *
         static_cast<double>(problem.k());
}

/// In a GEMM of more products, blocks drift too far apart to find each other's loads in L2.
constexpr double kMostProductsInStep = 1e12;

/// The cost model rates these too well for 16-bit groups.
bool is_overrated_for_groups(const Tiling& tiling, const GemmProblem& problem, const GpuInfo& gpu) {
  if (problem.item_bytes() == 1 || problem.b().is_packed()) return false;
  const TileConfig& tile = tiling.tile;
  const std::int64_t mean = problem.groups.rows / problem.groups.ends.size;
  if (!problem.groups_rows()) return mean < 256 && tile.ping_pong && tile.n == 192;
  if (problem.n() * problem.weights() < 512 || gpu.resident_blocks[2] == 0) return false;
  // The longest GEMMs, and gathers that are far shorter, do best with wide pairs that share B.
  const bool is_wide_pair = tile.n == 256 && tiling.cluster_m == 2 && tiling.cluster_n == 1;
  if (products_of(problem) > kMostProductsInStep && mean >= 2048 && problem.k() >= 2048)
    return !is_wide_pair || tile.m != 128;
  if (problem.a().gather.data && products_of(problem) < kMostProductsInStep / 2 && mean >= 128)
    return !is_wide_pair || !tile.ping_pong;
  return products_of(problem) >= kMostProductsInStep / 2 && tile.ping_pong &&
         (tile.n == 256 || tiling.cluster_n > 1);
}

/// These can take up to twice as long as the cost model has it, so only tuning tries them.
bool is_erratic(const Tiling& tiling, const GemmProblem& problem, const GpuInfo& gpu) {
  const TileConfig& tile = tiling.tile;
  if (problem.is_grouped() && is_overrated_for_groups(tiling, problem, gpu)) return true;
  // Narrow swapped tiles lose the most by drifting, and so do ping-pong blocks that share A.
  const bool drifts = products_of(problem) > kMostProductsInStep;
  if (tile.swapped) {
    if (tile.m != 128) return false;
    // The narrowest need their loads to merge, which fails for weights that few blocks read.
    const TileCounts counts(tiling, problem, gpu);
    const bool must_merge = tiling.cluster() == 1 && counts.waves > 1 && counts.along_n > 1;
    return (drifts && tiling.columns < 224) || (must_merge && tiling.columns <= 80);
  }
  if (drifts && tile.ping_pong && tiling.cluster_n > 1) return true;
  // After the first wave, neighbours' loads of parts of cache lines no longer merge.
  if (!problem.b().k_major && tile.n > 64 && tile.n % 64 != 0 && tiling.cluster() < 4 &&
      TileCounts(tiling, problem, gpu).waves > 1)
    return true;
  // Many blocks would load the same few cache lines of A.
  return !problem.a().k_major && problem.m() <= 16 && problem.n() >= 2048 && tile.n < 128;
}

/// Adds each way to divide K, and the way that does not.
void add_k_splits(std::vector<Tiling>& tilings, Tiling tiling, const GemmProblem& problem,
                  const GpuInfo& gpu) {
  tilings.push_back(tiling);
  if (tiling.tile.ping_pong || problem.is_grouped()) return;
  const std::int64_t k_tiles = k_tiles_of(tiling.tile, problem);
  const TileCounts counts(tiling, problem, gpu);
  std::ranges::copy(slicings(tiling, problem, gpu), std::back_inserter(tilings));

  for (tiling.split_k = 2; tiling.cluster() <= GpuInfo::kLargestCluster; ++tiling.split_k) {
    if (parts_used(k_tiles, tiling.split_k) == tiling.split_k &&
        counts.all * tiling.cluster() <= gpu.resident_blocks[tiling.cluster()] &&
        SharedMemoryLayout(tiling, problem, gpu).bytes <= gpu.shared_bytes)
      tilings.push_back(tiling);
  }
}

/// Adds each way to use clusters.
void add_clusters(std::vector<Tiling>& tilings, const TileConfig& tile, int columns,
                  const GemmProblem& problem, const GpuInfo& gpu) {
  // Sharing a few rows of the caller's A is not worth a cluster.
  const bool few = (tile.swapped ? problem.n() : problem.m()) <= 32;
  constexpr std::pair<int, int> kClusters[] = {{1, 1}, {2, 1}, {1, 2}, {2, 2}, {4, 1}, {1, 4}};
  for (const auto& [along_m, along_n] : std::span(kClusters).first(few ? 1 : 6)) {
    if (problem.m() <= (along_m - 1) * tile.m ||
        problem.n() * problem.weights() <= (along_n - 1) * columns ||
        gpu.resident_blocks[along_m * along_n] == 0 || (along_m > 1 && problem.b().is_packed()) ||
        (along_n > 1 && problem.a().gather.data))  // Only TMA can multicast.
      continue;
    add_k_splits(tilings,
                 {.tile = tile, .cluster_n = along_n, .cluster_m = along_m, .columns = columns},
                 problem, gpu);
  }
}

/// With the fewest rows that need no more waves, so that more multiprocessors load weights.
Tiling shortened(Tiling tiling, const GemmProblem& problem, const GpuInfo& gpu) {
  if (tiling.k_slices > 1) return tiling;
  const auto waves = [&] { return TileCounts(tiling, problem, gpu).waves; };
  const std::int64_t most = waves();
  tiling.rows = tiling.tile.m - kMostUnused;
  while (waves() > most) tiling.rows += 8;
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
    if (round_up(cdiv(problem.n(), cdiv(problem.n(), columns)), 8) == columns)
      add_clusters(tilings, tile, columns, problem, gpu);
  }
  for (std::size_t i = problem.a().k_major ? tilings.size() : 0; i-- > 0;) {
    if (const Tiling tiling = shortened(tilings[i], problem, gpu); tiling != tilings[i])
      tilings.push_back(tiling);
  }
  return tilings;
}

}  // namespace

bool hopper_has_tile(const GemmProblem& problem) {
  return can_decode(problem) ? decodes_in_one_kernel(problem)
                             : problem.weights() * problem.column_unit() <= 256;
}

std::vector<GemmPlan> hopper_plans(const GemmProblem& problem, const GpuInfo& gpu,
                                   bool for_tuning) {
  std::vector<GemmPlan> plans;
  const auto add = [&](std::span<const Tile> tiles) {
    const GemmProblem seen = oriented(tiles.front().config, problem);
    for (const auto& [tile, kinds] : tiles) {
      const bool is_extra = (kinds & kind_of(problem)) == 0 || !leaves_registers(tile, problem);
      if (is_extra && !for_tuning) continue;
      for (const Tiling& tiling : tilings_with(tile, seen, gpu)) {
        const bool needs_tuning = is_extra || is_erratic(tiling, seen, gpu);
        if (needs_tuning && !for_tuning) continue;
        GemmPlan& plan = plans.emplace_back(KernelFamily::Hopper, tiling);
        plan.stages = SharedMemoryLayout(tiling, seen, gpu).stages;
        plan.clocks = estimate_clocks(plan, seen, gpu, kHopperCosts);
        plan.needs_tuning = needs_tuning;
      }
    }
  };
  if (problem.b().is_packed()) {
    for (const TileConfig& tile : decoding_tiles(problem)) add(std::array{Tile{tile, ~0}});
    return plans;
  }
  add(kTiles);
  if (problem.weights() * problem.column_unit() == 256) add(kWideTiles);
  if (can_swap(problem)) add(kSwappedTiles);
  return plans;
}

}  // namespace kernlet::detail
