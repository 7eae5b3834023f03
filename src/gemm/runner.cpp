#include "gemm/runner.h"

#include <algorithm>

#include "base/text.h"
#include "gemm/plan/planner.h"
#include "gemm/staging_copies.h"
#include "gemm/tuned_plans.h"
#include "kernlet/base/error.h"
#include "kernlet/base/hooks.h"

namespace kernlet::detail {
namespace {

/// Past this many sizes and layouts, all are forgotten and prepared again. Their kernels stay.
constexpr std::size_t kMostPrepared = 4096;

}  // namespace

GemmProblem GemmRunner::describe(Arguments inputs, const gemm::Output& out) const {
  GemmProblem problem = describe(inputs);
  assume_output(epilogue_, problem, out);
  fold_batch(problem);
  return problem;
}

void GemmRunner::call(Arguments inputs, const Argument& out, const gemm::Options& options,
                      LaunchRecorder* recorder) {
  GemmProblem problem = describe(inputs);
  describe_output(epilogue_, problem, out);
  fold_batch(problem);
  Argument all[kMostMatrices + kMostOperands + kMostOutputs];
  *std::ranges::copy(inputs, all).out = out;
  const LaunchContext context(epilogue_.name(), {all, inputs.size() + 1}, options.stream, recorder);
  run(problem, options, context);
  context.finish();
}

std::shared_ptr<const CompiledKernel> GemmRunner::run(const GemmProblem& problem,
                                                      const gemm::Options& options,
                                                      const LaunchContext& context) {
  check_engine(epilogue_.name(), problem, options, context.gpu());
  if (is_empty(problem.out()) && !context.only_compiles()) return nullptr;
  if (problem.weights() > 1 &&
      !takes_several_weights(choose_family(problem, options, context.gpu())))
    return run_in_two_passes(problem, options, context);

  std::shared_ptr<const CompiledKernel> compiled;
  for_each_part(problem, [&](const GemmProblem& part) {
    const std::shared_ptr<const Prepared> prepared = find_prepared(part, options, context);
    std::optional<StagingCopies> copies;
    if (!prepared->staging.empty()) copies.emplace(part, prepared->staging, context);
    if (context.only_compiles()) {
      compiled = prepared->kernel->compiled();
    } else {
      prepared->launch(copies ? copies->problem() : part, context);
    }
  });
  return compiled;
}

std::shared_ptr<const GemmRunner::Prepared> GemmRunner::find_prepared(
    const GemmProblem& problem, const gemm::Options& options, const LaunchContext& context) {
  if (context.only_compiles())
    return std::make_shared<const Prepared>(prepare(problem, options, context));
  const PlanKey key(problem, options, context.device());
  {
    const std::scoped_lock lock(mutex_);
    if (const auto found = prepared_.find(key); found != prepared_.end()) return found->second;
  }
  auto prepared = std::make_shared<const Prepared>(prepare(problem, options, context));
  const std::scoped_lock lock(mutex_);
  if (prepared_.size() >= kMostPrepared) prepared_.clear();
  return prepared_.try_emplace(key, std::move(prepared)).first->second;
}

GemmRunner::Prepared GemmRunner::prepare(const GemmProblem& problem, gemm::Options options,
                                         const LaunchContext& context) {
  const GpuInfo& gpu = context.gpu();
  GemmPlan chosen = plan(problem, options, gpu);
  if (options.engine == gemm::Engine::Auto &&
      !is_installed(chosen, staged(problem, chosen.staging), gpu)) {
    options.engine = gemm::Engine::Portable;
    chosen = plan(problem, options, gpu);
  }
  const GemmProblem seen = staged(problem, chosen.staging);
  const GemmKernel& built = kernel(chosen, seen, gpu);
  return {chosen.staging, &built,
          context.only_compiles() ? nullptr : built.prepare(chosen, seen, context)};
}

GemmPlan GemmRunner::plan(const GemmProblem& problem, const gemm::Options& options,
                          const GpuInfo& gpu) {
  const std::vector<GemmPlan> ranked = rank_plans(problem, options, gpu);
  if (ranked.size() == 1) return ranked.front();
  const std::string key = tuned_plan_key(epilogue_, staged(problem, ranked.front().staging));
  {
    const std::scoped_lock lock(mutex_);
    if (const auto forced = forced_.find({key, ranked.front().family}); forced != forced_.end()) {
      const auto found = std::ranges::find(ranked, forced->second, &GemmPlan::tiling);
      if (found != ranked.end()) return *found;
    }
  }
  const GemmPlan* tuned = find_tuned_plan(key, ranked);
  return tuned ? *tuned : untuned_plan(ranked);
}

void GemmRunner::force(const GemmProblem& problem, const GemmPlan& plan) {
  std::string key = tuned_plan_key(epilogue_, staged(problem, plan.staging));
  const std::scoped_lock lock(mutex_);
  forced_.insert_or_assign({std::move(key), plan.family}, plan.tiling);
  prepared_.clear();
}

const GemmKernel& GemmRunner::kernel(const GemmPlan& plan, const GemmProblem& problem,
                                     const GpuInfo& gpu) {
  const KernelKey key(plan, problem, gpu);
  return *kernels_.get(key, [&] { return compile_kernel(epilogue_, key); });
}

bool GemmRunner::is_installed(const GemmPlan& plan, const GemmProblem& problem,
                              const GpuInfo& gpu) {
  if (plan.family == KernelFamily::Portable || plan.family == KernelFamily::Hopper) return true;
  return installed_.get({plan, problem, gpu}, [&] {
    try {
      kernel(plan, problem, gpu);
      return true;
    } catch (const SetupError& error) {
      warn_once("cutlass", cat("GEMMs run on the portable engine, which is many times slower than "
                               "CUTLASS. Pass engine=\"portable\" to silence this.\n",
                               error.what()));
      return false;
    }
  });
}

/// The first pass stores A times the second B as float32. That becomes the epilogue's first
/// operand, which is where its function takes the second accumulator.
std::shared_ptr<const CompiledKernel> GemmRunner::run_in_two_passes(GemmProblem problem,
                                                                    const gemm::Options& options,
                                                                    const LaunchContext& context) {
  static auto& plain = *new GemmRunner({});
  GemmProblem first = describe_matrices(plain.epilogue_, {problem.a(), problem.matrices[2]}, {});
  assume_output(plain.epilogue_, first, DType::Float32);
  const std::shared_ptr<void> memory = context.workspace(4 * first.batch() * first.m() * first.n());
  first.outputs[0].data = memory.get();

  problem.matrices.pop_back();
  problem.operands.push_back({first.out(), Role::PerItem});
  std::ranges::rotate(problem.operands, problem.operands.end() - 1);
  plain.run(first, options, context);
  return run(problem, options, context);
}

}  // namespace kernlet::detail
