#pragma once

#include "gemm/plan/tiling.h"

// Chooses the order of tiles: the height, in cluster tiles, of the strips that the tile scheduler
// follows. Problems are oriented for the tile.
namespace kernlet::detail {

/// Whether each cluster has one whole tile of one matrix. Its index in the grid can then name the
/// tile, if the strips are one tile high or there is only one.
bool has_one_tile_per_block(const GemmProblem& problem, const TileCounts& counts);

/// The tiles that run together form a square, which reads the least from DRAM.
int square_strip_height(const Tiling& tiling, const TileCounts& counts);

/// The same, or a single strip where each cluster has one tile.
int default_strip_height(const Tiling& tiling, const GemmProblem& problem,
                         const TileCounts& counts);

/// On Hopper, the loads that about 16 neighbouring blocks make of the same rows merge on the way to
/// L2. So where there are no clusters, it is the tiles of those blocks that form a square.
int hopper_strip_height(const Tiling& tiling, const GemmProblem& problem, const TileCounts& counts);

/// How many different tiles of A, and of B, such neighbours read in strips of that height.
std::pair<double, double> tiles_of_neighbours(std::int64_t height, const TileCounts& counts);

inline constexpr double kNeighbours = 16;

}  // namespace kernlet::detail
