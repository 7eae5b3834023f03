#include "gemm/problem/problem.h"

#include <algorithm>
#include <utility>

namespace kernlet::detail {

KernletMatrix to_kernel_matrix(const Matrix& matrix) {
  const auto [tensor, log_rows, log_columns] =
      matrix.scales.value_or(Scales{{}, kLogWholeAxis, kLogWholeAxis});
  return {matrix.values,
          {static_cast<const float*>(tensor.data),
           {tensor.strides[kBatch], tensor.strides[kRow], tensor.strides[kColumn]},
           log_rows,
           log_columns},
          matrix.gather};
}

bool GemmProblem::is_quantized() const {
  return std::ranges::any_of(matrices, [](const Matrix& x) { return x.scales.has_value(); });
}

bool GemmProblem::has_packed_matrix() const {
  return std::ranges::any_of(matrices, &Matrix::is_packed);
}

DType GemmProblem::wide_dtype() const {
  for (const Matrix& matrix : matrices) {
    if (size_of(matrix.dtype()) > 1) return matrix.dtype();
  }
  return DType::BFloat16;
}

int GemmProblem::column_unit() const {
  int unit = 1;
  for (const GemmOutput& output : outputs) {
    if (output.scales) unit = std::max(unit, (2 << kLogBlock) / output.shape.items_per_pair());
  }
  return unit;
}

GemmProblem plain_product(const GemmProblem& problem, int weight, void* sums) {
  static const double clocks = gemm::Epilogue().clocks_per_item();
  GemmProblem product;
  product.sizes = problem.sizes;
  product.matrices.push_back(problem.a());
  product.matrices.push_back(problem.matrices[1 + weight]);
  product.outputs.push_back({row_major(problem.batch(), problem.m(), problem.n(), DType::Float32)});
  product.outputs[0].tensor.data = sums;
  product.grouping = problem.grouping;
  product.groups = problem.groups;
  product.epilogue_clocks = clocks;
  return product;
}

void fold_batch(GemmProblem& problem) {
  if (problem.batch() <= 1 || problem.is_empty() || !problem.a().k_major || problem.couples_rows ||
      problem.is_grouped())
    return;
  // The rows of a compound problem are never cut into parts.
  if (problem.is_compound() && problem.batch() * problem.m() > kLongestAxis) return;
  GemmProblem folded = problem;
  const std::int64_t rows = problem.m();
  folded.sizes = {1, problem.batch() * rows, problem.n()};
  bool possible = true;
  for (Matrix& b : std::span(folded.matrices).subspan(1)) {
    possible &= b.values.strides[kBatch] == 0;
    b.values.sizes[kBatch] = 1;
    if (b.scales) possible &= b.scales->tensor.strides[kBatch] == 0;
  }
  const auto fold = [&](TensorArg& tensor) {
    if (rows == 1) tensor.strides[kRow] = tensor.strides[kBatch];
    possible &= tensor.strides[kBatch] == rows * tensor.strides[kRow];
    tensor.sizes[kRow] = problem.batch() * rows;
    tensor.sizes[kBatch] = 1;
    tensor.strides[kBatch] = 0;
  };
  fold(folded.matrices[0].values);
  if (std::optional<Scales>& scales = folded.matrices[0].scales) {
    possible &= scales->log_rows == 0 && !folded.a().is_packed();
    fold(scales->tensor);
  }
  for (EpilogueOperand& operand : folded.operands) fold(operand.tensor);
  for (auto& [output, shape, scales] : folded.outputs) {
    fold(output);
    if (scales) fold(*scales);
    possible &= shape.is_reduced() || is_dense_along(output, kColumn);
  }
  if (possible && is_dense_along(folded.a().values, kColumn)) problem = std::move(folded);
}

GemmProblem transposed(GemmProblem problem) {
  std::swap(problem.matrices[0], problem.matrices[1]);
  std::swap(problem.sizes[kRow], problem.sizes[kColumn]);
  problem.outputs[0].tensor = transposed(problem.out());
  for (auto& [tensor, role] : problem.operands) {
    tensor = transposed(tensor);
    role = role == Role::PerRow ? Role::PerColumn : role == Role::PerColumn ? Role::PerRow : role;
  }
  return problem;
}

GemmProblem slice(GemmProblem problem, int axis, std::int64_t first, std::int64_t count) {
  const auto cut = [&](TensorArg& tensor, int along, int log_block = 0) {
    tensor.data = static_cast<char*>(tensor.data) +
                  (first >> log_block) * tensor.strides[along] * size_of(dtype_of(tensor));
    if (tensor.sizes[along] > 1) tensor.sizes[along] = count;
  };
  for (Matrix& matrix : problem.matrices) {
    const int own_axis = &matrix == &problem.a() ? kRow : kColumn;
    if (axis != kBatch && axis != own_axis) continue;
    cut(matrix.values, std::min(axis, kRow));
    if (matrix.scales)
      cut(matrix.scales->tensor, std::min(axis, kRow),
          axis == kBatch ? 0 : matrix.scales->log_rows);
  }
  problem.sizes[axis] = count;
  for (GemmOutput& output : problem.outputs) {
    cut(output.tensor, axis);
    // Only a compound problem has these, so the axis is the batch.
    if (output.scales) cut(*output.scales, axis);
  }
  for (EpilogueOperand& operand : problem.operands) cut(operand.tensor, axis);
  return problem;
}

}  // namespace kernlet::detail
