#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "gemm/kernel.h"
#include "gemm/problem/describe.h"

namespace kernlet::detail {

/// Takes the calls of one epilogue through the four steps of a GEMM: describe, plan, compile and
/// launch. It keeps the kernels that it has compiled, and a prepared launch for each PlanKey, so a
/// warm call only describes and launches. Any thread may use it.
class GemmRunner {
 public:
  /// Checks a call's inputs. Each way of passing matrices has one.
  using Describe = GemmCall (*)(const gemm::Epilogue&, Arguments inputs);

  explicit GemmRunner(gemm::Epilogue epilogue, Describe describer = describe_dense)
      : epilogue_(std::move(epilogue)), describe_(describer) {}

  const gemm::Epilogue& epilogue() const { return epilogue_; }

  GemmCall describe(Arguments inputs) const { return describe_(epilogue_, inputs); }
  /// For planning, tuning and precompiling: the call's first GEMM. Nothing is launched.
  GemmProblem describe(Arguments inputs, std::span<const gemm::Output> outs) const;

  /// A whole call, whose last arguments are its `outputs`. With a recorder, its launches go there.
  void call(Arguments all, std::size_t outputs, const gemm::Options& options,
            LaunchRecorder* recorder);

  /// Plans, compiles and launches each of the call's problems.
  void run(GemmCall& call, const gemm::Options& options, const LaunchContext& context);
  void run(const GemmProblem& problem, const gemm::Options& options, const LaunchContext& context);

  /// Calls `visit` for each kernel's worth of the problem, with the runner that plans it. There are
  /// several if the problem is cut into parts, or stores accumulators first.
  void for_each_gemm(const GemmProblem& problem, const gemm::Options& options, const GpuInfo& gpu,
                     const std::function<void(GemmRunner&, const GemmProblem&)>& visit);

  /// The forced or tuned plan if there is one, and else the planner's.
  GemmPlan plan(const GemmProblem& problem, const gemm::Options& options, const GpuInfo& gpu);
  /// The same, or another engine's where "auto" wants CUTLASS and its kernel cannot be built.
  GemmPlan plan_with_fallback(const GemmProblem& problem, gemm::Options options,
                              const GpuInfo& gpu);
  /// The same without a compile: it takes for granted that an installed CUTLASS builds the kernel.
  GemmPlan expected_plan(const GemmProblem& problem, const gemm::Options& options,
                         const GpuInfo& gpu);
  /// Makes later calls of this problem's types and sizes, on this kind of GPU, use a plan from
  /// rank_plans().
  void force(const GemmProblem& problem, const GemmPlan& plan, const GpuInfo& gpu);

  /// Compiles the plan's kernels at first use, and prepares their launch. `problem` is repacked. A
  /// context that only compiles is told of them, the main one last, and the result is then empty.
  PreparedLaunch prepare(const GemmPlan& plan, const GemmProblem& problem,
                         const LaunchContext& context);

 private:
  static GemmCall describe_dense(const gemm::Epilogue& epilogue, Arguments inputs) {
    return {epilogue, inputs};
  }

  struct Prepared {
    Repacking repacking;
    PreparedLaunch launch;
  };

  std::shared_ptr<const Prepared> find_prepared(const GemmProblem& problem,
                                                const gemm::Options& options,
                                                const LaunchContext& context);
  const GemmKernel& kernel(const GemmPlan& plan, const GemmProblem& problem, const GpuInfo& gpu);
  bool is_installed(const GemmPlan& plan, const GemmProblem& problem, const GpuInfo& gpu,
                    bool warns);

  const gemm::Epilogue epilogue_;
  const Describe describe_;
  OnceMap<KernelKey, std::unique_ptr<const GemmKernel>> kernels_;
  OnceMap<GemmTypes, Kernel> fixups_;
  OnceMap<GemmTypes, Kernel> finishers_;
  /// Whether each could be built, so that a machine with no nvcc looks for it only once.
  OnceMap<KernelKey, bool> installed_;

  std::mutex mutex_;  // Guards the following, and is never held while compiling.
  std::unordered_map<PlanKey, std::shared_ptr<const Prepared>, PlanKey::Hash> prepared_;
  /// By TunedPlanKey::on().
  std::map<std::pair<std::string, KernelFamily>, Tiling> forced_;
};

}  // namespace kernlet::detail
