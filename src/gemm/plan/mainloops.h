#pragma once

#include <vector>

#include "gemm/plan/tiling.h"

// What the mainloops of the Hopper and Ampere engines can do with quantised matrices.
namespace kernlet::detail {

/// Whether they multiply the problem's 8-bit matrices as they are.
bool can_read_scales(const GemmProblem& problem);

/// Whether they decode the problem's weights, which are then packed.
bool can_decode(const GemmProblem& problem);

/// For such a problem: whether one kernel takes all of its weights, and its epilogue.
bool decodes_in_one_kernel(const GemmProblem& problem);

/// Those that suit such a problem. Each warpgroup takes 128 columns of each weight.
std::vector<TileConfig> decoding_tiles(const GemmProblem& problem);

/// Of one stage's codes and scales.
int packed_stage_bytes(const TileConfig& tile, const gemm::Encoding& encoding);

}  // namespace kernlet::detail
