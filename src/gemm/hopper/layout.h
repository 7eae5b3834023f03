#pragma once

#include "gemm/hopper/plan.h"
#include "kernlet/launch/launch_config.h"

namespace kernlet::detail {

/// A plan worked out for one size of problem: all of a launch but its arrays and stream.
struct HopperLayout {
  /// For a problem that is oriented for the plan.
  HopperLayout(const HopperPlan& plan, const Problem& problem, int multiprocessors);

  /// Describes the arrays of a problem as the caller gave it. It needs a current context.
  void bind(const Problem& problem);

  KernletHopperCall call{};
  LaunchConfig config;
  HopperTile tile;
};

}  // namespace kernlet::detail
