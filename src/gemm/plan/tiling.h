#pragma once

#include <string>

#include "cuda/gpu_info.h"
#include "gemm/problem/problem.h"

// How a tensor-core kernel cuts a problem into tiles. The cost model takes this from any engine.
namespace kernlet::detail {

/// A k-block is this many bytes of K: one row of TMA's widest swizzle.
inline constexpr int kKBlockBytes = 128;

/// The part of a tiling that is compiled into the kernel.
struct TileConfig {
  int m;
  /// Two weights have half of it each.
  int n;
  /// Those that multiply.
  int warpgroups;
  /// The warpgroups take turns at whole tiles. Otherwise they cooperate on each one.
  bool ping_pong = false;
  /// In each stage of the pipeline.
  int k_blocks = 1;
  /// The kernel runs the transposed problem, so `m` is along the weights. A tiling may then use
  /// less than the whole tile.
  bool swapped = false;

  /// A warpgroup transposes and stores its results together, so K cannot be split.
  bool stores_by_warpgroup() const { return swapped && n > 64; }
  auto operator<=>(const TileConfig&) const = default;
};

struct Tiling {
  TileConfig tile;
  /// A cluster's blocks along N, which share A by multicast, and along M, which share B.
  int cluster_n = 1;
  int cluster_m = 1;
  /// A cluster's blocks along K.
  int split_k = 1;
  /// What is used of the tile.
  int rows = tile.m;
  int columns = tile.n;

  int cluster() const { return cluster_m * cluster_n * split_k; }
  /// How many blocks share each tile of the caller's A, and of the caller's B.
  int sharing_a() const { return tile.swapped ? cluster_m : cluster_n; }
  int sharing_b() const { return tile.swapped ? cluster_n : cluster_m; }
  /// "128 x 256 tiles, in pairs that share B", in the terms of the caller's problem.
  std::string to_string() const;
  auto operator<=>(const Tiling&) const = default;
};

/// The problem as the tile's kernel sees it. The functions below take it in that form.
inline GemmProblem oriented(const TileConfig& tile, const GemmProblem& problem) {
  return tile.swapped ? transposed(problem) : problem;
}

/// The pipeline stages that all of K fills.
std::int64_t k_tiles_of(const TileConfig& tile, const GemmProblem& problem);
/// How many blocks there would be if each took one tile.
std::int64_t blocks_of(const Tiling& tiling, const GemmProblem& problem);
/// How many times those fill the GPU.
std::int64_t waves_of(const Tiling& tiling, const GemmProblem& problem, const GpuInfo& gpu);

}  // namespace kernlet::detail
