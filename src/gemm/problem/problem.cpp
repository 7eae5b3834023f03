#include "gemm/problem/problem.h"

#include <algorithm>
#include <utility>

namespace kernlet::detail {

void fold_batch(GemmProblem& problem) {
  if (problem.batch() <= 1 || is_empty(problem.out()) || !problem.a().k_major) return;
  GemmProblem folded = problem;
  const std::int64_t rows = problem.m();
  bool possible = true;
  for (Matrix& b : std::span(folded.matrices).subspan(1)) {
    possible &= b.values.strides[kBatch] == 0;
    b.values.sizes[kBatch] = 1;
  }
  const auto fold = [&](TensorArg& tensor) {
    if (rows == 1) tensor.strides[kRow] = tensor.strides[kBatch];
    possible &= tensor.strides[kBatch] == rows * tensor.strides[kRow];
    tensor.sizes[kRow] = problem.batch() * rows;
    tensor.sizes[kBatch] = 1;
    tensor.strides[kBatch] = 0;
  };
  fold(folded.matrices[0].values);
  for (EpilogueOperand& operand : folded.operands) fold(operand.tensor);
  for (TensorArg& output : folded.outputs) {
    fold(output);
    possible &= is_dense_along(output, kColumn);
  }
  if (possible && is_dense_along(folded.a().values, kColumn)) problem = std::move(folded);
}

GemmProblem transposed(GemmProblem problem) {
  std::swap(problem.matrices[0], problem.matrices[1]);
  for (TensorArg& output : problem.outputs) output = transposed(output);
  for (auto& [tensor, role] : problem.operands) {
    tensor = transposed(tensor);
    role = role == Role::PerRow ? Role::PerColumn : role == Role::PerColumn ? Role::PerRow : role;
  }
  return problem;
}

GemmProblem slice(GemmProblem problem, int axis, std::int64_t first, std::int64_t count) {
  const auto cut = [&](TensorArg& tensor, int along) {
    tensor.data =
        static_cast<char*>(tensor.data) + first * tensor.strides[along] * size_of(dtype_of(tensor));
    if (tensor.sizes[along] > 1) tensor.sizes[along] = count;
  };
  for (Matrix& matrix : problem.matrices) {
    const int own_axis = &matrix == &problem.a() ? kRow : kColumn;
    if (axis != kBatch && axis != own_axis) continue;
    cut(matrix.values, std::min(axis, kRow));
    if (matrix.scales) cut(*matrix.scales, std::min(axis, kRow));
  }
  for (TensorArg& output : problem.outputs) cut(output, axis);
  for (EpilogueOperand& operand : problem.operands) cut(operand.tensor, axis);
  return problem;
}

}  // namespace kernlet::detail
