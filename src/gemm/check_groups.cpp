#include "gemm/check_groups.h"

#include "base/text.h"
#include "check/enabled.h"
#include "cuda/stream.h"
#include "gemm/read_integers.h"
#include "kernlet/base/error.h"

namespace kernlet::detail {
namespace {

std::vector<std::int64_t> read_indices(const KernletIndices& indices, Device device) {
  const DType dtype = indices.is_wide ? DType::Int64 : DType::Int32;
  const std::int64_t size = indices.size;
  const std::int64_t stride = indices.stride;
  ArrayView view;
  view.assign(const_cast<void*>(indices.data), dtype, size_of(dtype), device, 1, &size, &stride,
              size_of(dtype));
  return read_integers(view);
}

[[noreturn]] void report_bounds(const std::string& message) {
  throw KernelError(message, {"bounds", 0, {}, {}});
}

}  // namespace

void check_groups(const std::string& name, const GemmProblem& problem,
                  const LaunchContext& context) {
  if (context.only_compiles() || context.records()) return;
  if (context.device().is_gpu() && is_capturing(context.stream())) {
    warn_unchecked(name, "A graph's capture cannot read the ends and the gather of its groups.");
    return;
  }
  std::int64_t last_end = 0;
  for (int group = 0;
       const std::int64_t end : read_indices(problem.groups.ends, context.device())) {
    if (end < last_end || end > problem.groups.rows) {
      report_bounds(cat(name, ": ends[", group, "] is ", end, ", but ",
                        end < last_end ? cat("its group starts at row ", last_end)
                                       : cat("there are ", counted(problem.groups.rows, "row")),
                        ". Pass the running sum of the groups' sizes."));
    }
    last_end = end;
    ++group;
  }
  const Matrix& matrix = problem.groups_rows() ? problem.a() : problem.b();
  const std::int64_t rows = matrix.size(problem.groups_rows() ? kRow : kColumn);
  const std::vector<std::int64_t> gather = read_indices(matrix.gather, context.device());
  for (std::int64_t i = 0; i < std::min(std::ssize(gather), last_end); ++i) {
    if (gather[i] >= 0 && gather[i] < rows) continue;
    report_bounds(cat(name, ": gather[", i, "] is ", gather[i], ", but the matrix has ",
                      counted(rows, "row"), ". Pass indices from 0 to ", rows - 1, '.'));
  }
}

}  // namespace kernlet::detail
