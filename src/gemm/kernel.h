#pragma once

#include <functional>
#include <memory>

#include "base/once_map.h"
#include "gemm/plan/plan.h"
#include "gemm/problem/keys.h"
#include "launch/gpu_executable.h"
#include "launch/launch_context.h"

// Compiles a plan's kernel, and launches it. Each engine implements GemmKernel.
namespace kernlet::detail {

/// All that picks one of an epilogue's kernels.
struct KernelKey {
  /// `problem` already refers to any repacked copies of A and B.
  KernelKey(const GemmPlan& plan, const GemmProblem& problem, const GpuInfo& gpu);
  auto operator<=>(const KernelKey&) const = default;

  KernelFamily family;
  TileConfig tile;
  /// Only CUTLASS compiles its cluster in. For the others these are 1.
  int cluster_m = 1;
  int cluster_n = 1;
  /// Only the Ampere kernel compiles these in. For the others this is 0.
  int stages = 0;
  /// Of the problem as it is oriented for the tile.
  GemmTypes types;
  std::string arch;
};

/// Launches a problem that has the PlanKey of the one that it was prepared for. Any thread may.
using PreparedLaunch = std::function<void(const GemmProblem&, const LaunchContext&)>;

class GemmKernel {
 public:
  explicit GemmKernel(std::shared_ptr<const CompiledKernel> compiled)
      : compiled_(std::move(compiled)) {}
  virtual ~GemmKernel() = default;
  GemmKernel(const GemmKernel&) = delete;
  GemmKernel& operator=(const GemmKernel&) = delete;

  const std::shared_ptr<const CompiledKernel>& compiled() const { return compiled_; }

  /// Works out all of a launch that does not depend on addresses. `problem` is repacked, and
  /// `fixup` is null unless the plan has slices of K. The result must not outlive either kernel.
  virtual PreparedLaunch prepare(const GemmPlan& plan, const GemmProblem& problem,
                                 const Kernel* fixup, const LaunchContext& context) const = 0;

 protected:
  /// Loads the kernel at first use. That GPU's context must be current.
  const GpuExecutable& executable_on(Device gpu, std::size_t parameter_count) const;

 private:
  std::shared_ptr<const CompiledKernel> compiled_;
  mutable OnceMap<int, std::unique_ptr<const GpuExecutable>> executables_;
};

/// Throws SetupError if the key's engine is not installed.
std::unique_ptr<const GemmKernel> compile_kernel(const gemm::Epilogue& epilogue,
                                                 const KernelKey& key);

}  // namespace kernlet::detail
