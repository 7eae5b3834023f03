#include "gemm/check_groups.h"

#include <cstring>

#include "base/text.h"
#include "check/enabled.h"
#include "cuda/stream.h"
#include "kernlet/base/error.h"

namespace kernlet::detail {
namespace {

std::vector<std::int64_t> read_indices(const KernletIndices& indices, Device device) {
  if (indices.size == 0) return {};
  const std::int64_t item = indices.is_wide ? 8 : 4;
  const std::int64_t step = indices.stride * item;
  const std::int64_t lowest = std::min<std::int64_t>(step * (indices.size - 1), 0);
  const std::byte* start = static_cast<const std::byte*>(indices.data) + lowest;
  std::vector<std::byte> bytes(std::abs(step) * (indices.size - 1) + item);
  if (device.is_host()) {
    std::memcpy(bytes.data(), start, bytes.size());
  } else {
    Gpu::get(device).copy_in_order(bytes.data(), start, bytes.size());
  }
  const auto read = [&](auto value, std::int64_t place) -> std::int64_t {
    std::memcpy(&value, &bytes[place * step - lowest], sizeof value);
    return value;
  };
  std::vector<std::int64_t> all;
  all.reserve(indices.size);
  for (int i = 0; i < indices.size; ++i)
    all.push_back(indices.is_wide ? read(std::int64_t{}, i) : read(std::int32_t{}, i));
  return all;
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
  const std::int64_t rows = matrix.values.sizes[problem.groups_rows() ? kRow : kColumn];
  const std::vector<std::int64_t> gather = read_indices(matrix.gather, context.device());
  for (std::int64_t i = 0; i < std::min(std::ssize(gather), last_end); ++i) {
    if (gather[i] >= 0 && gather[i] < rows) continue;
    report_bounds(cat(name, ": gather[", i, "] is ", gather[i], ", but the matrix has ",
                      counted(rows, "row"), ". Pass indices from 0 to ", rows - 1, '.'));
  }
}

}  // namespace kernlet::detail
