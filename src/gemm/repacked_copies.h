#pragma once

#include <array>
#include <memory>

#include "gemm/plan/repacking.h"
#include "launch/launch_context.h"

namespace kernlet::detail {

/// Launches the copies that a plan stages. Their memory lives as long as this object.
class RepackedCopies {
 public:
  RepackedCopies(const GemmProblem& problem, const Repacking& repacking,
                 const LaunchContext& context);

  /// With the copies in their matrices' places.
  const GemmProblem& problem() const { return problem_; }

 private:
  GemmProblem problem_;
  std::array<std::shared_ptr<void>, kMostMatrices> memory_;
};

}  // namespace kernlet::detail
