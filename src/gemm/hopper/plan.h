#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "gemm/problem.h"
#include "kernlet/gemm/hopper/abi.h"

// How the Hopper kernel is to run a problem.
namespace kernlet::detail {

/// What is compiled in, as in the device's Shape.
struct HopperTile {
  int m;
  /// Two weights have half of it each.
  int width;
  int groups;
  bool ping_pong = false;
  int blocks = 1;

  auto operator<=>(const HopperTile&) const = default;
};

struct HopperPlan {
  HopperTile tile;
  KernletPairing pairing = KernletPairing::None;
  int split = 1;

  int cluster() const { return pairing == KernletPairing::None ? split : 2; }
  /// Of a unit: a tile, or a pair of them.
  int unit_rows() const { return pairing == KernletPairing::SharingB ? 2 * tile.m : tile.m; }
  int unit_width() const {
    return pairing == KernletPairing::SharingA ? 2 * tile.width : tile.width;
  }
  /// "128 x 256 tiles, in pairs that share B".
  std::string to_string() const;
  auto operator<=>(const HopperPlan&) const = default;
};

/// The stages that all of K fills.
std::int64_t steps_of(const HopperTile& tile, const Problem& problem);

/// Every plan that can run the problem, the fastest first by a model of an H100. It does not depend
/// on the GPU at hand, so a kernel compiled ahead is the one that a call wants.
std::vector<HopperPlan> rank_plans(const Problem& problem, double clocks_per_item);

}  // namespace kernlet::detail
