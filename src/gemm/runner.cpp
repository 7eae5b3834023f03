#include "gemm/runner.h"

#include <algorithm>

#include "base/text.h"
#include "check/enabled.h"
#include "gemm/check_groups.h"
#include "gemm/cutlass/library.h"
#include "gemm/fixup.h"
#include "gemm/plan/planner.h"
#include "gemm/reductions.h"
#include "gemm/repacked_copies.h"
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

/// Whether the last weight is multiplied first, by a kernel of its own. Only kernlet's own engines
/// have two accumulators, or a compound epilogue, in the kernel that multiplies.
bool needs_separate_gemm(const GemmProblem& problem, const gemm::Options& options,
                         const GpuInfo& gpu) {
  return problem.weights() > (problem.is_compound() ? 0 : 1) &&
         !is_native(choose_family(problem, options, gpu));
}

/// Makes the last weight's accumulator the first operand, which is the same input of the epilogue's
/// function. With K = 0 that is the number 0. Otherwise this gives the problem that stores it.
std::optional<GemmProblem> split_off_last_gemm(GemmProblem& problem, void* sums) {
  std::optional<GemmProblem> product;
  if (problem.k() > 0) product = plain_product(problem, problem.weights() - 1, sums);
  problem.matrices.pop_back();
  if (problem.grouping == Grouping::kDepth) problem.grouping = Grouping::kNone;
  problem.operands.push_back(product ? EpilogueOperand{product->out(), Role::PerItem}
                                     : EpilogueOperand{{}, Role::Number});
  std::ranges::rotate(problem.operands, problem.operands.end() - 1);
  return product;
}

}  // namespace

GemmProblem GemmRunner::describe(Arguments inputs, std::span<const gemm::Output> outs) const {
  GemmCall call = describe(inputs);
  call.assume_outputs(outs);
  return call.first_problem();
}

void GemmRunner::call(Arguments all, std::size_t outputs, const gemm::Options& options,
                      LaunchRecorder* recorder) {
  GemmCall call = describe(all.first(all.size() - outputs));
  call.set_outputs(all.last(outputs));
  const LaunchContext context(epilogue_.name(), all, options.stream, recorder);
  run(call, options, context);
  context.finish();
}

void GemmRunner::run(GemmCall& call, const gemm::Options& options, const LaunchContext& context) {
  const auto visit = [&](const GemmProblem& problem) {
    if (problem.is_grouped() && is_checking()) check_groups(epilogue_.name(), problem, context);
    run(problem, options, context);
  };
  call.for_each_problem(std::ref(visit));
}

void GemmRunner::run(const GemmProblem& problem, const gemm::Options& options,
                     const LaunchContext& context) {
  check_engine(epilogue_.name(), problem, options, context.gpu());
  // A reduction over no items still has a result.
  if (problem.is_empty() && !context.only_compiles() &&
      epilogue_.expression().graph.reductions().empty())
    return;
  if (needs_separate_gemm(problem, options, context.gpu())) {
    const std::shared_ptr<void> sums =
        context.workspace(problem.k() > 0 ? 4 * problem.batch() * problem.m() * problem.n() : 0);
    GemmProblem rest = problem;
    if (const auto product = split_off_last_gemm(rest, sums.get()))
      plain_runner().run(*product, options, context);
    run(rest, options, context);
    return;
  }
  for_each_part(problem, [&](const GemmProblem& part) {
    if (context.only_compiles()) {
      const GemmPlan chosen = plan_with_fallback(part, options, context.gpu());
      prepare(chosen, RepackedCopies(part, chosen.repacking, context).problem(), context);
      return;
    }
    const std::shared_ptr<const Prepared> prepared = find_prepared(part, options, context);
    if (prepared->repacking.empty()) {
      prepared->launch(part, context);
    } else {
      prepared->launch(RepackedCopies(part, prepared->repacking, context).problem(), context);
    }
  });
}

void GemmRunner::for_each_gemm(const GemmProblem& problem, const gemm::Options& options,
                               const GpuInfo& gpu,
                               const std::function<void(GemmRunner&, const GemmProblem&)>& visit) {
  check_engine(epilogue_.name(), problem, options, gpu);
  if (needs_separate_gemm(problem, options, gpu)) {
    GemmProblem rest = problem;
    if (const auto product = split_off_last_gemm(rest, nullptr))
      plain_runner().for_each_gemm(*product, options, gpu, visit);
    for_each_gemm(rest, options, gpu, visit);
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
  const GemmPlan chosen = plan_with_fallback(problem, options, context.gpu());
  auto prepared = std::make_shared<const Prepared>(
      Prepared{chosen.repacking, prepare(chosen, repacked(problem, chosen.repacking), context)});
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
    // A second kernel is compiled now, so that a failure comes before any launch.
    context.need(fixup->compile({}, main.compiled()->arch()));
  }
  const Kernel* finish = nullptr;
  if (!epilogue_.expression().graph.reductions().empty()) {
    const GemmTypes types(problem);
    finish = &finishers_.get(types, [&] { return finish_kernel(epilogue_, types); });
    context.need(finish->compile({}, main.compiled()->arch()));
  }
  context.need(main.compiled());
  if (context.only_compiles()) return nullptr;
  PreparedLaunch launch = main.prepare(plan, problem, fixup, context);
  if (!finish) return launch;
  const bool decodes = problem.weights() > 0 && problem.b().is_packed();
  const int columns = columns_of_warp(plan.family, plan.tiling.tile, problem.weights(), decodes);
  return with_reductions(std::move(launch), epilogue_, *finish, columns);
}

GemmPlan GemmRunner::plan_with_fallback(const GemmProblem& problem, gemm::Options options,
                                        const GpuInfo& gpu) {
  GemmPlan chosen = plan(problem, options, gpu);
  const bool is_fast_enough = takes_tensor_cores(problem, options);
  if (options.engine != gemm::Engine::Auto ||
      is_installed(chosen, repacked(problem, chosen.repacking), gpu, /*warns=*/!is_fast_enough))
    return chosen;
  options.engine = is_fast_enough ? gemm::Engine::Ampere : gemm::Engine::Portable;
  return plan(problem, options, gpu);
}

GemmPlan GemmRunner::expected_plan(const GemmProblem& problem, const gemm::Options& options,
                                   const GpuInfo& gpu) {
  const bool may_fall_back = is_cutlass(choose_family(problem, options, gpu)) && !has_cutlass();
  return may_fall_back ? plan_with_fallback(problem, options, gpu) : plan(problem, options, gpu);
}

GemmPlan GemmRunner::plan(const GemmProblem& problem, const gemm::Options& options,
                          const GpuInfo& gpu) {
  GemmPlan untuned = untuned_plan(problem, options, gpu);
  if (untuned.family == KernelFamily::Portable || untuned.family == KernelFamily::CutlassSm100)
    return untuned;
  const TunedPlanKey key(epilogue_, repacked(problem, untuned.repacking), untuned.family);
  std::optional<Tiling> wanted;
  {
    const std::scoped_lock lock(mutex_);
    const auto forced = forced_.find({key.on(gpu), untuned.family});
    if (forced != forced_.end()) wanted = forced->second;
  }
  if (!wanted && is_native(untuned.family)) wanted = find_tuned_tiling(key, gpu);
  return wanted ? plan_like(*wanted, problem, options, gpu).value_or(untuned) : untuned;
}

void GemmRunner::force(const GemmProblem& problem, const GemmPlan& plan, const GpuInfo& gpu) {
  std::string key = TunedPlanKey(epilogue_, repacked(problem, plan.repacking), plan.family).on(gpu);
  const std::scoped_lock lock(mutex_);
  forced_.insert_or_assign({std::move(key), plan.family}, plan.tiling);
  prepared_.clear();
}

const GemmKernel& GemmRunner::kernel(const GemmPlan& plan, const GemmProblem& problem,
                                     const GpuInfo& gpu) {
  const KernelKey key(plan, problem, gpu);
  return *kernels_.get(key, [&] { return compile_kernel(epilogue_, key); });
}

bool GemmRunner::is_installed(const GemmPlan& plan, const GemmProblem& problem, const GpuInfo& gpu,
                              bool warns) {
  if (!is_cutlass(plan.family)) return true;
  return installed_.get({plan, problem, gpu}, [&] {
    try {
      kernel(plan, problem, gpu);
      return true;
    } catch (const SetupError& error) {
      if (!warns) return false;
      warn_once("cutlass", cat("GEMMs run on the portable engine, which is many times slower than "
                               "CUTLASS. Pass engine=\"portable\" to silence this.\n",
                               error.what()));
      return false;
    }
  });
}

}  // namespace kernlet::detail
