#pragma once

#include "gemm/plan/tiling.h"
#include "kernlet/gemm/scheduler/abi.h"

// A tiling as the parameter of kernlet/gemm/scheduler/tile_scheduler.cuh. Problems are oriented for
// the tile.
namespace kernlet::detail {

KernletTileSchedule schedule_tiles(const Tiling& tiling, const GemmProblem& problem,
                                   const TileCounts& counts, int strip_height);

}  // namespace kernlet::detail
