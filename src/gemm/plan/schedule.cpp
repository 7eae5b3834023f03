#include "gemm/plan/schedule.h"

#include <bit>

#include "gemm/plan/strips.h"
#include "kernlet/launch/launch_config.h"

namespace kernlet::detail {
namespace {

KernletFastDivisor divisor(std::int64_t number) {
  const auto value = static_cast<unsigned>(number);
  const auto shift = static_cast<unsigned>(std::bit_width(value - 1));
  return {value, shift, static_cast<unsigned>(((1ULL << (31 + shift)) + value - 1) / value)};
}

}  // namespace

KernletTileSchedule schedule_tiles(const Tiling& tiling, const GemmProblem& problem,
                                   const TileCounts& counts, int strip_height) {
  const std::int64_t last_strip = (counts.along_m - 1) / strip_height;
  const std::int64_t k_blocks = cdiv(problem.k() * problem.item_bytes(), kKBlockBytes);
  const std::int64_t k_tiles = k_tiles_of(tiling.tile, problem);
  const bool one_tile_per_block =
      has_one_tile_per_block(problem, counts) && (last_strip == 0 || strip_height == 1);
  return {.log_cluster_m = std::countr_zero<unsigned>(tiling.cluster_m),
          .log_cluster_n = std::countr_zero<unsigned>(tiling.cluster_n),
          .tile_rows = tiling.rows,
          .tile_columns = tiling.columns / problem.weights(),
          .k_tiles = static_cast<int>(k_tiles),
          .ends_short = k_blocks % tiling.tile.k_blocks != 0,
          .k_tiles_per_block = static_cast<int>(cdiv(k_tiles, tiling.split_k)),
          .one_tile_per_block = one_tile_per_block,
          .by_rows = last_strip > 0,
          .work_items = one_tile_per_block ? 1 : static_cast<unsigned>(counts.work_items),
          .whole_tiles = static_cast<unsigned>(counts.all - counts.sliced),
          .k_slices = tiling.k_slices,
          .k_tiles_per_slice = static_cast<int>(cdiv(k_tiles, tiling.k_slices)),
          .sliced_tiles = divisor(std::max<std::int64_t>(counts.sliced, 1)),
          .split_k = divisor(tiling.split_k),
          .tiles_n = static_cast<unsigned>(counts.along_n),
          .last_strip = static_cast<unsigned>(last_strip),
          .per_batch = divisor(counts.along_m * counts.along_n),
          .per_strip = divisor((problem.groups_rows() ? 1 : strip_height) * counts.along_n),
          .strip_height = divisor(strip_height),
          .last_strip_height = divisor(counts.along_m - last_strip * strip_height)};
}

}  // namespace kernlet::detail
