#pragma once

#include <string>
#include <vector>

#include "cuda/gpu_info.h"
#include "gemm/problem/problem.h"
#include "kernlet/launch/launch_config.h"

// How a tensor-core kernel cuts a problem into tiles. The cost model takes this from any engine.
namespace kernlet::detail {

/// A k-block is this many bytes of K: one row of TMA's widest swizzle.
inline constexpr int kKBlockBytes = 128;

/// For the sizes of a tile or of its shared memory, which fit in an int.
inline int round_up(std::int64_t size, int unit) {
  return static_cast<int>(cdiv(size, unit) * unit);
}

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

  /// A warpgroup transposes and stores its results together.
  bool stores_by_warpgroup() const { return swapped && n > 64; }
  bool is_narrow(int weights) const { return swapped ? n <= 64 : n / weights <= 32; }
  /// "128x256", along the caller's M and N.
  std::string name() const;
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
  /// The tiles that do not fill a whole wave are cut into this many slices of K. Each slice's sums
  /// go to a workspace, and a second kernel adds them up.
  int k_slices = 1;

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

/// The most for each of two blocks on a multiprocessor. The driver keeps 1 KiB for each block.
inline int half_of_shared_memory(const GpuInfo& gpu) { return (gpu.shared_bytes - 1024) / 2; }

/// The pipeline stages that all of K fills.
std::int64_t k_tiles_of(const TileConfig& tile, const GemmProblem& problem);

/// K is divided into equal parts and a shorter last one. This is how many of `most` are not empty.
int parts_used(std::int64_t k_tiles, std::int64_t most);

/// The same tiling with its last wave cut into slices of K, in each way that is worth considering.
std::vector<Tiling> slicings(const Tiling& tiling, const GemmProblem& problem, const GpuInfo& gpu);

/// The work that a tiling makes of a problem. A cluster tile is a cluster's tiles together.
struct TileCounts {
  TileCounts(const Tiling& tiling, const GemmProblem& problem, const GpuInfo& gpu);

  /// The clusters that run at once.
  std::int64_t resident;
  /// Cluster tiles: in one matrix along M and along N, and in all. For groups of rows these, and
  /// the counts that follow from them, are the most that there can be.
  std::int64_t along_m, along_n, all;
  /// Those that are cut into slices of K.
  std::int64_t sliced;
  /// A work item is a whole cluster tile, or one slice of one.
  std::int64_t work_items;
  /// How many times they fill the GPU.
  std::int64_t waves;
};

}  // namespace kernlet::detail
