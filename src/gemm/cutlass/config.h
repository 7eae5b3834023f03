#pragma once

#include <cstdint>

#include "gemm/pack.h"
#include "gemm/problem.h"

// Which of CUTLASS's kernels suits a problem.
namespace kernlet::detail {

enum class Family : std::uint8_t {
  Simt,  ///< Exact float32.
  Sm80,
  Sm89,  ///< Sm80, with FP8.
  Sm90,
};

struct Tile {
  int m, n, k;
  int cluster_m = 1;
  int cluster_n = 1;
  bool ping_pong = false;
};

struct Config {
  Tile tile;
  /// As in KernletGemmCall. These need no other kernel.
  int strip = 1;
  bool along_m = false;
};

Family choose_family(const Problem& problem, const gemm::Options& options, int capability);
Demands demands_of(Family family, const Problem& problem);
/// It does not depend on the GPU's size, so a kernel compiled ahead is the one that a call wants.
Config choose_config(Family family, const Problem& problem, double clocks_per_item);

}  // namespace kernlet::detail
