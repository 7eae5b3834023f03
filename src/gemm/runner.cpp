#include "gemm/runner.h"

#include <algorithm>

#include "base/text.h"
#include "gemm/cutlass/library.h"
#include "gemm/fixup.h"
#include "gemm/plan/planner.h"
#include "gemm/staging_copies.h"
#include "gemm/tuned_plans.h"
#include "kernlet/base/error.h"
#include "kernlet/base/hooks.h"

namespace kernlet::detail {
namespace {

/// Past this many sizes and layouts, all are forgotten and prepared again. Their kernels stay.
constexpr std::size_t kMostPrepared = 4096;

GemmRunner& plain_runner() {
  static auto& plain = *new GemmRunner({});
  return plain;
}

bool takes_two_passes(const GemmProblem& problem, const gemm::Options& options,
                      const GpuInfo& gpu) {
  return problem.weights() > 1 && !takes_several_weights(choose_family(problem, options, gpu));
}

/// The first pass stores A times the second B in `sums`, as float32. That becomes the epilogue's
/// first operand, which is where its function takes the second accumulator.
struct TwoPasses {
  TwoPasses(const GemmProblem& problem, void* sums)
      : first(describe_matrices(plain_runner().epilogue(), {problem.a(), problem.matrices[2]}, {})),
        second(problem) {
    assume_output(plain_runner().epilogue(), first, DType::Float32);
    first.outputs[0].data = sums;
    second.matrices.pop_back();
    second.operands.push_back({first.out(), Role::PerItem});
    std::ranges::rotate(second.operands, second.operands.end() - 1);
  }

  GemmProblem first, second;
};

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

void GemmRunner::run(const GemmProblem& problem, const gemm::Options& options,
                     const LaunchContext& context) {
  check_engine(epilogue_.name(), problem, options, context.gpu());
  if (is_empty(problem.out()) && !context.only_compiles()) return;
  if (takes_two_passes(problem, options, context.gpu())) {
    const std::shared_ptr<void> sums =
        context.workspace(4 * problem.batch() * problem.m() * problem.n());
    const TwoPasses passes(problem, sums.get());
    plain_runner().run(passes.first, options, context);
    run(passes.second, options, context);
    return;
  }
  for_each_part(problem, [&](const GemmProblem& part) {
    if (context.only_compiles()) {
      const GemmPlan chosen = installed_plan(part, options, context.gpu());
      prepare(chosen, StagingCopies(part, chosen.staging, context).problem(), context);
      return;
    }
    const std::shared_ptr<const Prepared> prepared = find_prepared(part, options, context);
    if (prepared->staging.empty()) {
      prepared->launch(part, context);
    } else {
      prepared->launch(StagingCopies(part, prepared->staging, context).problem(), context);
    }
  });
}

void GemmRunner::for_each_gemm(const GemmProblem& problem, const gemm::Options& options,
                               const GpuInfo& gpu,
                               const std::function<void(GemmRunner&, const GemmProblem&)>& visit) {
  check_engine(epilogue_.name(), problem, options, gpu);
  if (takes_two_passes(problem, options, gpu)) {
    const TwoPasses passes(problem, nullptr);
    plain_runner().for_each_gemm(passes.first, options, gpu, visit);
    for_each_gemm(passes.second, options, gpu, visit);
  } else {
    for_each_part(problem, [&](const GemmProblem& part) { visit(*this, part); });
  }
}

std::shared_ptr<const GemmRunner::Prepared> GemmRunner::find_prepared(
    const GemmProblem& problem, const gemm::Options& options, const LaunchContext& context) {
  const PlanKey key(problem, options, context.device());
  {
    const std::scoped_lock lock(mutex_);
    if (const auto found = prepared_.find(key); found != prepared_.end()) return found->second;
  }
  const GemmPlan chosen = installed_plan(problem, options, context.gpu());
  auto prepared = std::make_shared<const Prepared>(
      Prepared{chosen.staging, prepare(chosen, staged(problem, chosen.staging), context)});
  const std::scoped_lock lock(mutex_);
  if (prepared_.size() >= kMostPrepared) prepared_.clear();
  return prepared_.try_emplace(key, std::move(prepared)).first->second;
}

PreparedLaunch GemmRunner::prepare(const GemmPlan& plan, const GemmProblem& problem,
                                   const LaunchContext& context) {
  const GemmKernel& main = kernel(plan, problem, context.gpu());
  const Kernel* fixup = nullptr;
  if (plan.tiling.k_slices > 1) {
    const GemmTypes types(problem);
    fixup = &fixups_.get(types, [&] { return fixup_kernel(epilogue_, types); });
    // It is compiled now, so that a failure comes before any launch.
    context.need(fixup->compile({}, main.compiled()->arch()));
  }
  context.need(main.compiled());
  return context.only_compiles() ? nullptr : main.prepare(plan, problem, fixup, context);
}

GemmPlan GemmRunner::installed_plan(const GemmProblem& problem, gemm::Options options,
                                    const GpuInfo& gpu) {
  GemmPlan chosen = plan(problem, options, gpu);
  if (options.engine != gemm::Engine::Auto ||
      is_installed(chosen, staged(problem, chosen.staging), gpu))
    return chosen;
  options.engine = gemm::Engine::Portable;
  return plan(problem, options, gpu);
}

GemmPlan GemmRunner::expected_plan(const GemmProblem& problem, const gemm::Options& options,
                                   const GpuInfo& gpu) {
  const bool may_fall_back = is_cutlass(choose_family(problem, options, gpu)) && !has_cutlass();
  return may_fall_back ? installed_plan(problem, options, gpu) : plan(problem, options, gpu);
}

GemmPlan GemmRunner::plan(const GemmProblem& problem, const gemm::Options& options,
                          const GpuInfo& gpu) {
  GemmPlan untuned = untuned_plan(problem, options, gpu);
  if (untuned.family == KernelFamily::Portable || untuned.family == KernelFamily::CutlassSm100)
    return untuned;
  const TunedPlanKey key(epilogue_, staged(problem, untuned.staging));
  std::optional<Tiling> wanted;
  {
    const std::scoped_lock lock(mutex_);
    const auto forced = forced_.find({key.on(gpu), untuned.family});
    if (forced != forced_.end()) wanted = forced->second;
  }
  if (!wanted && untuned.family == KernelFamily::Hopper) wanted = find_tuned_tiling(key, gpu);
  return wanted ? plan_like(*wanted, problem, options, gpu).value_or(untuned) : untuned;
}

void GemmRunner::force(const GemmProblem& problem, const GemmPlan& plan, const GpuInfo& gpu) {
  std::string key = TunedPlanKey(epilogue_, staged(problem, plan.staging)).on(gpu);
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
  if (!is_cutlass(plan.family)) return true;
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

}  // namespace kernlet::detail
