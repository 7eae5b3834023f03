#include "gemm/problem/keys.h"

namespace kernlet::detail {
namespace {

PlanKey::Layout layout_of(const TensorArg& tensor, const void* scales = nullptr,
                          const gemm::Encoding& encoding = {}) {
  const auto addresses =
      reinterpret_cast<std::uintptr_t>(tensor.data) | reinterpret_cast<std::uintptr_t>(scales);
  return {std::to_array(tensor.sizes), std::to_array(tensor.strides), addresses % 16, encoding};
}

}  // namespace

GemmTypes::OfMatrix GemmTypes::of(const Matrix& matrix) {
  const std::optional<Scales>& scales = matrix.scales;
  return {matrix.dtype(),
          matrix.k_major,
          static_cast<std::int8_t>(scales ? scales->log_rows : -1),
          static_cast<std::int8_t>(scales ? scales->log_columns : -1),
          matrix.gather.data != nullptr,
          matrix.encoding.group_scale,
          matrix.encoding.has_zero_points};
}

GemmTypes::GemmTypes(const GemmProblem& problem)
    : is_compound(problem.is_compound()), grouping(problem.grouping) {
  for (const Matrix& matrix : problem.matrices) matrices.push_back(of(matrix));
  for (const auto& [tensor, role] : problem.operands) operands.push_back({dtype_of(tensor), role});
  for (const GemmOutput& output : problem.outputs) outputs.push_back(dtype_of(output.tensor));
}

PlanKey::PlanKey(const GemmProblem& problem, const gemm::Options& options, Device where)
    : types(problem),
      sizes(problem.sizes),
      groups(problem.groups.ends.size),
      engine(options.engine),
      tf32(options.tf32),
      device(where) {
  for (const Matrix& matrix : problem.matrices) {
    const bool needs_alignment = matrix.scales && matrix.is_packed();
    layouts.push_back(layout_of(
        matrix.values, needs_alignment ? matrix.scales->tensor.data : nullptr, matrix.encoding));
  }
  for (const GemmOutput& output : problem.outputs) layouts.push_back(layout_of(output.tensor));
}

std::size_t PlanKey::Hash::operator()(const PlanKey& key) const {
  std::size_t hash = 0;
  for (const Layout& layout : key.layouts)
    hash = hash * 1000003 + layout.sizes[kBatch] * 8191 + layout.sizes[kRow] + layout.strides[kRow];
  return hash;
}

}  // namespace kernlet::detail
