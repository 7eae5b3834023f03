#pragma once

#include <array>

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
  /// A kernel for one weight takes its start.
  KernletHopperInputs<2> inputs{};
  LaunchConfig config;
  HopperTile tile;

 private:
  /// The sizes and strides that a tensor's maps were last encoded for.
  using Form = std::array<long long, 6>;

  static bool keeps(Form& form, const TensorArg& tensor);

  std::array<Form, 3> input_forms_{};
  Form out_form_{};
};

}  // namespace kernlet::detail
