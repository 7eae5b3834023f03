#include "gemm/precompile.h"

#include <set>

#include "base/text.h"
#include "gemm/plan/planner.h"
#include "gemm/repacked_copies.h"
#include "kernlet/base/error.h"
#include "os/parallel.h"
#include "os/progress.h"

namespace kernlet::detail {
namespace {

constexpr std::int64_t kLargestM = (std::int64_t{1} << 31) - 1;

/// Gives a tensor `rows` rows, in a new array with no padding or in a slice of a longer one.
void set_rows(TensorArg& tensor, std::int64_t rows, bool row_major, bool contiguous) {
  tensor.sizes[kRow] = rows;
  if (!contiguous) return;
  tensor.strides[kRow] = row_major ? tensor.sizes[kColumn] : 1;
  tensor.strides[kColumn] = row_major ? 1 : rows;
  if (tensor.strides[kBatch] != 0) tensor.strides[kBatch] = rows * tensor.sizes[kColumn];
}

GemmProblem with_rows(GemmProblem problem, std::int64_t rows, bool contiguous) {
  for (auto& [tensor, role] : problem.operands) {
    // In an example of one row, an operand that has a value for each batch is taken to grow.
    if (tensor.sizes[kRow] > 1 ||
        (problem.m() == 1 && tensor.strides[kBatch] != 0 && !problem.groups_rows()))
      set_rows(tensor, rows, true, contiguous);
  }
  problem.sizes[kRow] = rows;
  for (auto& [output, shape, scales] : problem.outputs)
    set_rows(output, shape.rows(rows), shape.is_reduced() || output.strides[kColumn] == 1,
             contiguous);
  if (problem.groups_rows()) problem.groups.rows = rows;
  Matrix& a = problem.matrices[0];
  if (a.gather.data) return problem;
  if (a.is_packed()) {
    if (a.k_major) a.values.sizes[kRow] = rows;
    if (!a.k_major) a.encoding.columns = static_cast<std::int32_t>(rows);
    return problem;
  }
  a.k_major |= contiguous && rows == 1;
  set_rows(a.values, rows, a.k_major, contiguous);
  normalize_strides(a.values, a.dense_axis());
  fold_batch(problem);
  return problem;
}

/// One call for each different set of kernels.
class Survey {
 public:
  struct Example {
    GemmRunner* runner;
    GemmProblem problem;
    GemmPlan plan;
  };

  void add(GemmRunner& runner, const GemmProblem& problem, const GemmPlan& plan,
           const GpuInfo& gpu) {
    const Key key(&runner, KernelKey(plan, repacked(problem, plan.repacking), gpu),
                  plan.tiling.k_slices > 1, plan.repacking.size());
    const std::scoped_lock lock(mutex_);
    if (seen_.insert(key).second) examples_.push_back({&runner, problem, plan});
  }

  const std::vector<Example>& examples() const { return examples_; }

 private:
  using Key = std::tuple<GemmRunner*, KernelKey, bool, std::size_t>;

  std::mutex mutex_;  // Guards both.
  std::set<Key> seen_;
  std::vector<Example> examples_;
};

void check_rows(const std::string& name, std::span<const std::int64_t> rows) {
  if (rows.size() > gemm::Gemm::kMostPrecompiledRows) {
    throw ArgumentValueError(cat(name, ", rows: expected at most ",
                                 gemm::Gemm::kMostPrecompiledRows,
                                 " values of M. Pass fewer at a time."));
  }
  for (const std::int64_t m : rows) {
    if (m < 0 || m > kLargestM) {
      throw ArgumentValueError(cat(name, ", rows: expected values of M from 0 to ", kLargestM,
                                   ", got ", m, ". Pass a range such as range(1, 8193)."));
    }
  }
}

}  // namespace

std::size_t precompile_gemm(GemmRunner& runner, const GemmProblem& example,
                            std::span<const std::int64_t> rows, const gemm::Options& options,
                            const LaunchContext& target) {
  const std::string& name = runner.epilogue().name();
  const GpuInfo& gpu = target.gpu();
  check_rows(name, rows);
  check_engine(name, example, options, gpu);
  const Progress progress(cat("precompiling ", name));

  Survey survey;
  const auto add = [&](GemmRunner& planner, const GemmProblem& problem) {
    const GemmPlan chosen = planner.expected_plan(problem, options, gpu);
    survey.add(planner, problem, chosen, gpu);
    if (!gpu.name.empty() || chosen.family == KernelFamily::Portable) return;
    // Only the architecture is known, and a card with other sizes would choose another plan.
    for (const GemmPlan& plan : rank_plans(problem, options, gpu)) {
      if (!plan.needs_tuning) survey.add(planner, problem, plan, gpu);
    }
  };
  // Otherwise slices of the example get the same plans as new arrays do.
  const bool slices_differ =
      example.batch() > 1 || !example.a().k_major || alignment_of(example.a().values, kColumn) < 16;
  run_in_parallel(rows.size(), [&](std::size_t i) {
    if (rows[i] == 0) return;
    runner.for_each_gemm(with_rows(example, rows[i], true), options, gpu, add);
    if (slices_differ) runner.for_each_gemm(with_rows(example, rows[i], false), options, gpu, add);
  });

  const std::vector<Survey::Example>& examples = survey.examples();
  std::vector<std::vector<std::shared_ptr<const CompiledKernel>>> needed(examples.size());
  run_in_parallel(examples.size(), [&](std::size_t i) {
    const auto& [planner, problem, plan] = examples[i];
    const LaunchContext context = LaunchContext::for_compiling(gpu);
    planner->prepare(plan, RepackedCopies(problem, plan.repacking, context).problem(), context);
    needed[i] = context.needed();
  });
  std::set<const Image*> kernels;
  for (const auto& some : needed) {
    for (const auto& kernel : some) kernels.insert(&kernel->image());
  }
  return kernels.size();
}

}  // namespace kernlet::detail
