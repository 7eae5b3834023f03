#include "gemm/plan/tiling.h"

#include "base/text.h"
#include "kernlet/launch/launch_config.h"

namespace kernlet::detail {

std::string Tiling::to_string() const {
  return cat(tile.swapped ? columns : rows, " x ", tile.swapped ? rows : columns, " tiles",
             tile.swapped ? ", swapped" : "", tile.ping_pong ? ", ping-pong" : "",
             sharing_a() > 1 ? ", in pairs that share A" : "",
             sharing_b() > 1 ? ", in pairs that share B" : "",
             split_k > 1 ? cat(", K split in ", split_k) : "");
}

std::int64_t k_tiles_of(const TileConfig& tile, const GemmProblem& problem) {
  return cdiv(problem.k() * problem.item_bytes(), kKBlockBytes * tile.k_blocks);
}

std::int64_t blocks_of(const Tiling& tiling, const GemmProblem& problem) {
  return problem.batch() * cdiv(problem.m(), tiling.rows * tiling.cluster_m) *
         cdiv(problem.n() * problem.weights(), tiling.columns * tiling.cluster_n) *
         tiling.cluster();
}

std::int64_t waves_of(const Tiling& tiling, const GemmProblem& problem, const GpuInfo& gpu) {
  return cdiv(blocks_of(tiling, problem), gpu.resident_blocks[tiling.cluster()]);
}

}  // namespace kernlet::detail
