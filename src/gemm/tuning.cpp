#include "gemm/tuning.h"

#include "base/text.h"
#include "cuda/stream.h"
#include "gemm/plan/planner.h"
#include "gemm/repacked_copies.h"
#include "gemm/tuned_plans.h"
#include "kernlet/base/error.h"
#include "os/parallel.h"
#include "os/progress.h"
#include "tune/ranking.h"
#include "tune/timer.h"

namespace kernlet::detail {
namespace {

constexpr std::size_t kCandidates = 16;
constexpr std::int64_t kRotatedBytes = 150'000'000;
constexpr std::int64_t kMostRotations = 32;

/// For a tensor with no negative stride.
std::int64_t bytes_spanned(const TensorArg& tensor) {
  std::int64_t last = 0;
  for (int axis = 0; axis < 3; ++axis) last += (tensor.sizes[axis] - 1) * tensor.strides[axis];
  return (last + 1) * size_of(dtype_of(tensor));
}

/// A problem with outputs of its own, and with copies of B to rotate through. In a real program
/// the weights seldom wait in L2.
class Rotation {
 public:
  Rotation(GemmProblem problem, const LaunchContext& context) {
    const auto allocate = [&](const TensorArg& tensor) {
      return memory_.emplace_back(context.workspace(bytes_spanned(tensor))).get();
    };
    const auto replace = [&](TensorArg& out) {
      out = row_major(out.sizes[kBatch], out.sizes[kRow], out.sizes[kColumn], dtype_of(out));
      out.data = allocate(out);
    };
    for (GemmOutput& output : problem.outputs) {
      replace(output.tensor);
      if (output.scales) replace(*output.scales);
    }

    const std::int64_t bytes = problem.weights() * bytes_spanned(problem.b().values);
    problems_.resize(std::min(cdiv(kRotatedBytes, bytes), kMostRotations), problem);
    for (GemmProblem& copy : std::span(problems_).subspan(1)) {
      for (Matrix& b : std::span(copy.matrices).subspan(1)) {
        const void* original = std::exchange(b.values.data, allocate(b.values));
        Gpu::get(context.device()).copy_in_order(b.values.data, original, bytes_spanned(b.values));
      }
    }
  }

  std::int64_t size() const { return std::ssize(problems_); }
  const GemmProblem& operator[](std::int64_t turn) const { return problems_[turn % size()]; }

 private:
  std::vector<std::shared_ptr<void>> memory_;
  std::vector<GemmProblem> problems_;
};

void check_tunable(const std::string& name, const GemmProblem& problem,
                   const gemm::Options& options, const LaunchContext& context) {
  const KernelFamily family = choose_family(problem, options, context.gpu());
  if (is_cutlass(family) || options.engine == gemm::Engine::Portable ||
      context.gpu().capability < 80) {
    throw ArgumentValueError(
        cat(name, ": only the hopper and ampere engines can be tuned, and this call uses neither. ",
            "Pass one of them, with arrays on a GPU, or call the GEMM untuned."));
  }
  if (is_capturing(context.stream())) {
    throw ArgumentValueError(cat(
        name,
        ": tuning waits for the GPU, which a graph's capture cannot. Tune before the capture."));
  }
}

}  // namespace

std::vector<gemm::Trial> tune_gemm(GemmRunner& runner, const GemmProblem& problem,
                                   const gemm::Options& options, const LaunchContext& context) {
  const std::string& name = runner.epilogue().name();
  check_tunable(name, problem, options, context);
  check_engine(name, problem, options, context.gpu());
  if (!is_native(choose_family(problem, options, context.gpu()))) return {};
  std::vector<GemmProblem> parts;
  for_each_part(problem, [&](const GemmProblem& part) { parts.push_back(part); });
  std::vector<GemmPlan> plans = rank_plans(parts.front(), options, context.gpu());
  plans.resize(std::min(plans.size(), kCandidates));
  const RepackedCopies copies(parts.front(), plans.front().repacking, context);
  const Rotation rotation(copies.problem(), context);

  {
    const Progress progress(cat("tuning ", name, ": compiling ", plans.size(), " plans"), 1);
    run_in_parallel(plans.size(), [&](std::size_t i) {
      runner.prepare(plans[i], rotation[0], LaunchContext::for_compiling(context.gpu()));
    });
  }
  std::vector<PreparedLaunch> launches;
  launches.reserve(plans.size());
  for (const GemmPlan& plan : plans) launches.push_back(runner.prepare(plan, rotation[0], context));

  const Timer timer(context);
  const std::vector<Timing> ranked = rank_by_time(name, plans.size(), [&](std::size_t plan) {
    return timer.microseconds(std::max<std::int64_t>(rotation.size(), 4),
                              [&](std::int64_t turn) { launches[plan](rotation[turn], context); });
  });
  const GemmPlan& winner = plans[ranked.front().candidate];
  store_tuned_plan(runner.epilogue(), copies.problem(), context.gpu(), winner);
  runner.force(parts.front(), winner, context.gpu());

  std::vector<gemm::Trial> trials;
  trials.reserve(ranked.size());
  for (const auto& [time, plan] : ranked) trials.push_back({plans[plan].tiling.to_string(), time});
  return trials;
}

}  // namespace kernlet::detail
