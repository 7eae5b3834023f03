#include "gemm/ampere/plans.h"

#include <algorithm>

#include "gemm/plan/cost_model.h"
#include "gemm/plan/fitted_constants.h"
#include "gemm/plan/mainloops.h"

namespace kernlet::detail {
namespace {

// A stored plan may name any of them, so none is ever removed.
constexpr TileConfig kAmpereTiles[] = {{16, 128, 1}, {32, 64, 1},   {32, 128, 1},  {64, 64, 1},
                                       {64, 128, 1}, {128, 128, 1}, {128, 128, 2}, {128, 256, 2}};
constexpr int kMostAmpereStages = 6;

bool suits_ampere_tile(const TileConfig& tile, const GemmProblem& problem) {
  const int weights = problem.weights();
  const int along_n =
      tile.n / weights / columns_of_warp(KernelFamily::Ampere, tile, weights, false);
  if (tile.m < 16 * 4 * tile.warpgroups / along_n) return false;
  // These hold more in registers, and would spill beside 128 accumulators.
  const bool is_crowded =
      problem.item_bytes() == 1 || problem.is_compound() || problem.a().gather.data;
  if (is_crowded && tile.m * tile.n > 64 * 128 * tile.warpgroups) return false;
  if (tile.m > 64 && problem.m() <= 64) return false;
  return (problem.a().k_major || tile.m % 64 == 0) &&
         (problem.b().k_major || tile.n / weights % 64 == 0);
}

}  // namespace

int ampere_stage_bytes(const TileConfig& tile, const GemmProblem& problem) {
  const int of_a = tile.m * tile.k_blocks * kKBlockBytes;
  return of_a + (problem.b().is_packed() ? packed_stage_bytes(tile, problem.b().encoding)
                                         : tile.n * kKBlockBytes);
}

bool ampere_has_tile(const GemmProblem& problem) {
  // Rows, and those of any copy, must be less than 2^32 bytes apart.
  constexpr std::int64_t kMostItems = (1 << 30) - 1024;
  const auto is_too_wide = [&](const Matrix& x) {
    return std::max<std::int64_t>({x.values.strides[kRow], x.values.strides[kColumn], x.size(kRow),
                                   x.size(kColumn)}) > kMostItems;
  };
  if (std::ranges::any_of(problem.matrices, is_too_wide)) return false;
  // Groups along K need the transposes that only 16-bit items have.
  if (problem.grouping == Grouping::kDepth && problem.wide_dtype() == DType::Float32) return false;
  return can_decode(problem) ? decodes_in_one_kernel(problem) : problem.column_unit() == 1;
}

std::vector<GemmPlan> ampere_plans(const GemmProblem& problem, const GpuInfo& gpu) {
  const bool decodes = problem.b().is_packed();
  std::vector<TileConfig> tiles;
  if (decodes) {
    tiles = decoding_tiles(problem);
  } else {
    std::ranges::copy_if(kAmpereTiles, std::back_inserter(tiles),
                         [&](const TileConfig& tile) { return suits_ampere_tile(tile, problem); });
  }
  std::vector<GemmPlan> plans;
  for (const TileConfig& tile : tiles) {
    // Two blocks of one warpgroup have enough registers, and hide each other's waits.
    const int bytes = ampere_stage_bytes(tile, problem);
    const int half = half_of_shared_memory(gpu);
    const int occupancy = tile.warpgroups == 1 && half / bytes >= 3 ? 2 : 1;
    const int stages =
        std::min((occupancy == 2 ? half : gpu.shared_bytes) / bytes, kMostAmpereStages);
    if (stages < (decodes ? 2 : 3)) continue;
    // With all of K in one stage, only other blocks can hide a block's loads and stores.
    const bool has_one_stage = !decodes && k_tiles_of(tile, problem) == 1;
    if (has_one_stage && tile.m > 64) continue;
    std::vector<Tiling> tilings;
    if (!problem.is_grouped()) tilings = slicings({tile}, problem, gpu);
    tilings.push_back({tile});
    for (const Tiling& tiling : tilings) {
      GemmPlan& plan = plans.emplace_back(KernelFamily::Ampere, tiling);
      plan.stages = has_one_stage ? 1 : stages;
      plan.occupancy = occupancy;
      plan.clocks = estimate_clocks(plan, problem, gpu, kAmpereCosts);
    }
  }
  return plans;
}

}  // namespace kernlet::detail
