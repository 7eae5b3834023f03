#include "gemm/reductions.h"

#include "base/text.h"
#include "gemm/epilogue_source.h"

namespace kernlet::detail {
namespace {

// As in epilogue/fragment.cuh and epilogue/final_reduction.cuh.
constexpr int kRowsOfBand = 16;
constexpr int kFinishedItems = 32;
constexpr std::int64_t kSmallWorkspace = 32 << 20;

/// (batch, part, item). A state of two floats counts as one float64.
///
/// A group's bands start at its first row, so its last band may have the same number as the next
/// group's first. Each group's are therefore moved on by one more.
TensorArg partials_of(const expr::Node& reduction, const GemmProblem& problem, int tile_columns) {
  const std::int64_t tiles = cdiv(problem.n(), tile_columns);
  const std::int64_t bands =
      cdiv(problem.m(), kRowsOfBand) + (problem.groups_rows() ? problem.groups.ends.size : 0);
  const DType state = reduction.is("logsumexp") ? DType::Float64 : DType::Float32;
  const expr::Axes axes = reduction.shape.reduced;
  if (axes == expr::Axes::Columns) return row_major(problem.batch(), tiles, problem.m(), state);
  const bool keeps_columns = axes == expr::Axes::Rows;
  TensorArg partials =
      keeps_columns ? row_major(problem.batch(), bands, reduction.shape.columns(problem.n()), state)
                    : row_major(problem.batch(), tiles, bands, state);
  if (problem.groups_rows())
    partials.strides[kBatch] = partials.strides[keeps_columns ? kRow : kColumn];
  return partials;
}

std::int64_t padded_bytes(const TensorArg& partials) {
  const std::int64_t items =
      partials.sizes[kBatch] * partials.sizes[kRow] * partials.sizes[kColumn];
  return cdiv(items * size_of(dtype_of(partials)), 256) * 256;
}

void launch_finish(const Kernel& kernel, const GemmProblem& problem, const LaunchContext& context) {
  std::int64_t most_items = 0;
  std::int64_t results = 0;
  std::int64_t batch = 0;
  for (const auto& [out, shape, scales] : problem.outputs) {
    if (!shape.is_reduced()) continue;
    batch = std::max<std::int64_t>(batch, out.sizes[kBatch]);
    most_items = std::max<std::int64_t>(most_items, out.sizes[kRow] * out.sizes[kColumn]);
    ++results;
  }
  if (most_items == 0 || batch == 0) return;
  const EpilogueParameter epilogue(problem);
  const Dim3 grid(cdiv(most_items, kFinishedItems), results, batch);
  context.launch(kernel, {.grid = grid, .block = 256},
                 {Argument::bytes(epilogue.bytes()), Argument::by_value(problem.groups)});
}

}  // namespace

Kernel finish_kernel(const gemm::Epilogue& epilogue, const GemmTypes& types) {
  const std::string name = kernel_name(epilogue, "finish");
  return {
      include_kernel("epilogue/final_reduction.cuh", name) + epilogue_source(epilogue, types),
      cat("kernlet::gemm::", name, "<Fused, ", bool_text(types.grouping == Grouping::kRows), '>')};
}

PreparedLaunch with_reductions(PreparedLaunch launch, const gemm::Epilogue& epilogue,
                               const Kernel& finish, int tile_columns) {
  return [launch = std::move(launch), &graph = epilogue.expression().graph, &finish, tile_columns](
             const GemmProblem& given, const LaunchContext& context) {
    GemmProblem problem = given;
    std::int64_t bytes = 0;
    for (const expr::NodeId id : graph.reductions())
      bytes +=
          padded_bytes(problem.partials.push_back(partials_of(graph[id], problem, tile_columns)));
    const std::shared_ptr<void> memory = bytes > 0 && bytes <= kSmallWorkspace
                                             ? context.small_workspace(bytes)
                                             : context.workspace(bytes);
    auto* next = static_cast<char*>(memory.get());
    for (TensorArg& partials : problem.partials) {
      partials.data = next;
      next += padded_bytes(partials);
    }
    launch(problem, context);
    launch_finish(finish, problem, context);
  };
}

}  // namespace kernlet::detail
