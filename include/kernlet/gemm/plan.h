#pragma once

#include <array>
#include <string>
#include <vector>

namespace kernlet::gemm {

/// What a call would do. Sizes are along the caller's M, N and K.
struct Plan {
  /// One line, for people.
  std::string to_string() const;
  bool operator==(const Plan&) const = default;

  /// "hopper", "ampere", "cutlass" or "portable".
  std::string engine;
  /// The part of the output that a block computes at a time.
  std::array<int, 2> tile;
  /// The blocks of a cluster.
  std::array<int, 3> cluster;
  /// "data-parallel", "split-K" within a cluster, "sliced-K" with a fix-up kernel, or "grouped".
  std::string scheduler;
  /// How many parts the scheduler makes of K.
  int k_parts;
  /// Whether the kernel multiplies the transposes, and whether its warpgroups take turns at tiles.
  bool swapped, ping_pong;
  /// What is first written to a workspace: "a", "b", "b1" or "b2", or a product such as "a @ b2".
  std::vector<std::string> copies;
};

}  // namespace kernlet::gemm
