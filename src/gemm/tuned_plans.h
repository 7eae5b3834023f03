#pragma once

#include <optional>
#include <string>

#include "gemm/plan/plan.h"

// The stored format of a tuned plan. Each is for one epilogue, and one kind and size of problem.
// Version 2 is for one kind of GPU. Version 1 is for any, and is only read.
namespace kernlet::detail {

class TunedPlanKey {
 public:
  /// `problem` is repacked.
  TunedPlanKey(const gemm::Epilogue& epilogue, const GemmProblem& problem, KernelFamily family);

  std::string on(const GpuInfo& gpu) const;
  const std::string& of_version_1() const { return version_1_; }

 private:
  std::string version_1_;
};

/// It may be any numbers. plan_like() finds the valid plan that it stands for.
std::optional<Tiling> find_tuned_tiling(const TunedPlanKey& key, const GpuInfo& gpu);

void store_tuned_plan(const gemm::Epilogue& epilogue, const GemmProblem& problem,
                      const GpuInfo& gpu, const GemmPlan& plan);

}  // namespace kernlet::detail
