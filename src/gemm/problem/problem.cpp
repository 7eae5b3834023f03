#include "gemm/problem/problem.h"

#include <algorithm>
#include <utility>

namespace kernlet::detail {

GemmProblem plain_product(const GemmProblem& problem, int weight, void* sums) {
  static const double clocks = gemm::Epilogue().clocks_per_item();
  GemmProblem product;
  product.sizes = problem.sizes;
  product.matrices.push_back(problem.a());
  product.matrices.push_back(problem.matrices[1 + weight]);
  product.outputs.push_back({row_major(problem.batch(), problem.m(), problem.n(), DType::Float32)});
  product.outputs[0].tensor.data = sums;
  product.epilogue_clocks = clocks;
  return product;
}

void fold_batch(GemmProblem& problem) {
  if (problem.batch() <= 1 || problem.is_empty() || !problem.a().k_major || problem.couples_rows)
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
  for (auto& [output, shape] : folded.outputs) {
    fold(output);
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
  problem.sizes[axis] = count;
  for (GemmOutput& output : problem.outputs) cut(output.tensor, axis);
  for (EpilogueOperand& operand : problem.operands) cut(operand.tensor, axis);
  return problem;
}

}  // namespace kernlet::detail
