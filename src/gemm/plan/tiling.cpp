#include "gemm/plan/tiling.h"

#include "base/text.h"
#include "kernlet/launch/launch_config.h"

namespace kernlet::detail {

std::string TileConfig::name() const { return cat(swapped ? n : m, 'x', swapped ? m : n); }

std::string Tiling::to_string() const {
  const int sharers = cluster_m * cluster_n;
  const char* shared = sharing_b() == 1 ? "A" : sharing_a() == 1 ? "B" : "A and B";
  return cat(
      tile.swapped ? columns : rows, " x ", tile.swapped ? rows : columns, " tiles",
      tile.swapped ? ", swapped" : "", tile.ping_pong ? ", ping-pong" : "",
      tile.warpgroups == 1 && tile.m > 64 ? " of four warps" : "",
      sharers > 1 ? cat(", in ", sharers == 2 ? "pairs" : "fours", " that share ", shared) : "",
      k_slices > 1 ? cat(", the last wave in ", k_slices, " slices of K") : "",
      split_k > 1 ? cat(", K split in ", split_k) : "");
}

std::int64_t k_tiles_of(const TileConfig& tile, const GemmProblem& problem) {
  return cdiv(problem.k() * problem.item_bytes(), kKBlockBytes * tile.k_blocks);
}

int parts_used(std::int64_t k_tiles, std::int64_t most) {
  return static_cast<int>(cdiv(k_tiles, cdiv(k_tiles, std::max<std::int64_t>(most, 1))));
}

std::vector<Tiling> slicings(const Tiling& tiling, const GemmProblem& problem, const GpuInfo& gpu) {
  constexpr std::int64_t kMostSlices = 128;
  // Beyond this, the last wave is too small a part of the whole.
  constexpr std::int64_t kMostWaves = 12;
  const TileCounts counts(tiling, problem, gpu);
  const std::int64_t left_over = counts.all % counts.resident;
  std::vector<Tiling> all;
  if (problem.weights() > 1 || problem.is_compound() || left_over == 0 || counts.waves > kMostWaves)
    return all;
  const std::int64_t k_tiles = k_tiles_of(tiling.tile, problem);
  const std::int64_t most = std::min(k_tiles * tiling.tile.k_blocks / 4, kMostSlices);
  // As many slices as fill half a wave, one, or two.
  for (const std::int64_t room : {counts.resident / 2, counts.resident, 2 * counts.resident}) {
    Tiling sliced = tiling;
    sliced.k_slices = parts_used(k_tiles, std::min(room / left_over, most));
    if (sliced.k_slices > cdiv(room, counts.resident) && (all.empty() || sliced != all.back()))
      all.push_back(sliced);
  }
  return all;
}

TileCounts::TileCounts(const Tiling& tiling, const GemmProblem& problem, const GpuInfo& gpu)
    : resident(std::max(gpu.resident_blocks[tiling.cluster()] / tiling.cluster(), 1)),
      along_m(most_row_tiles(problem, tiling.rows * tiling.cluster_m)),
      along_n(cdiv(problem.n() * problem.weights(), tiling.columns * tiling.cluster_n)),
      all(problem.batch() * along_m * along_n),
      sliced(tiling.k_slices > 1 ? all % resident : 0),
      work_items(all + sliced * (tiling.k_slices - 1)),
      waves(cdiv(work_items, resident)) {}

}  // namespace kernlet::detail
