#pragma once

#include <array>
#include <memory>

#include "gemm/plan/staging.h"
#include "launch/launch_context.h"

namespace kernlet::detail {

/// Launches the copies that a plan stages. Their memory lives as long as this object.
class StagingCopies {
 public:
  StagingCopies(const GemmProblem& problem, const Staging& staging, const LaunchContext& context);

  /// With the copies in their matrices' places.
  const GemmProblem& problem() const { return problem_; }

 private:
  GemmProblem problem_;
  std::array<std::shared_ptr<void>, kMostMatrices> memory_;
};

}  // namespace kernlet::detail
