#pragma once

#include <cstdint>
#include <span>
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
  /// It runs the transposed product, so `m` is along the weights. Plans may use less than all of
  /// it.
  bool swapped = false;

  /// A warpgroup stores together, so K cannot be split.
  bool stores_by_groups() const { return swapped && width > 64; }
  auto operator<=>(const HopperTile&) const = default;
};

struct HopperPlan {
  HopperTile tile;
  KernletPairing pairing = KernletPairing::None;
  int split = 1;
  /// What is used of the tile.
  int rows = tile.m;
  int width = tile.width;

  int cluster() const { return pairing == KernletPairing::None ? split : 2; }
  bool shares_weights() const {
    return pairing == (tile.swapped ? KernletPairing::SharingA : KernletPairing::SharingB);
  }
  /// Of a unit: a tile, or a pair of them.
  int unit_rows() const { return pairing == KernletPairing::SharingB ? 2 * rows : rows; }
  int unit_width() const { return pairing == KernletPairing::SharingA ? 2 * width : width; }
  /// "128 x 256 tiles, in pairs that share B", in the terms of the caller's product.
  std::string to_string() const;
  auto operator<=>(const HopperPlan&) const = default;
};

/// The problem as the tile's kernel sees it.
inline Problem oriented(const HopperTile& tile, const Problem& problem) {
  return tile.swapped ? transposed(problem) : problem;
}

/// The stages that all of K fills.
std::int64_t steps_of(const HopperTile& tile, const Problem& problem);

/// Every plan that can run the problem, the fastest first by a model of an H100. It does not depend
/// on the GPU at hand, so a kernel compiled ahead is the one that a call wants.
std::vector<HopperPlan> rank_plans(const Problem& problem, double clocks_per_item);

/// The first of them whose tile is among twelve, since each tile is a compile.
HopperPlan untuned_plan(const Problem& problem, std::span<const HopperPlan> ranked);

}  // namespace kernlet::detail
