#include "gemm/plan/repacking.h"

#include "kernlet/launch/launch_config.h"

namespace kernlet::detail {
namespace {

/// (batch, rows, K), with rows that start on cache lines.
TensorArg packed_layout(std::int64_t batch, std::int64_t rows, std::int64_t k, DType dtype) {
  const std::int64_t unit = (k > 256 ? 128 : 16) / size_of(dtype);
  const std::int64_t pitch = cdiv(k, unit) * unit;
  return {nullptr,
          {batch, rows, k},
          {batch > 1 ? rows * pitch : 0, pitch, 1},
          static_cast<unsigned char>(dtype),
          0};
}

/// Matrices that share their values may still have scales of their own.
std::int64_t distinct_matrices(const Matrix& matrix) {
  const auto count = [](const TensorArg& x) {
    return x.strides[kBatch] == 0 ? 1 : x.sizes[kBatch];
  };
  return std::max(count(matrix.values), matrix.scales ? count(matrix.scales->tensor) : 1);
}

/// Contiguous bfloat16, from two values a byte. It meets every kernel's demands.
TensorArg dequantized_layout(const TensorArg& values) {
  const std::int64_t k = 2 * values.sizes[kColumn];
  return {nullptr,
          {1, values.sizes[kRow], k},
          {0, k, 1},
          static_cast<unsigned char>(DType::BFloat16),
          0};
}

}  // namespace

Repacking plan_repacking(const GemmProblem& problem, const LayoutDemands& demands) {
  const bool groups_depth = problem.grouping == Grouping::kDepth;
  const std::optional<DType> widened = problem.is_quantized() && !demands.reads_scales
                                           ? std::optional(problem.wide_dtype())
                                       : demands.widen ? std::optional(DType::Float16)
                                                       : std::nullopt;
  const auto falls_short = [&](const Matrix& matrix) {
    const bool is_a = &matrix == &problem.a();
    const bool is_dense_across_groups =
        groups_depth ? matrix.k_major : problem.groups_rows() && is_a && !matrix.k_major;
    return matrix.dtype() != widened.value_or(matrix.dtype()) || (!is_a && matrix.gather.data) ||
           (demands.k_major_only && !matrix.k_major) ||
           (demands.needs_aligned_starts && is_dense_across_groups) ||
           alignment_of(matrix.values, matrix.dense_axis()) < demands.alignment;
  };
  bool copy_a = falls_short(problem.a());
  // One kernel reads every B, so they need one layout.
  bool copy_b = std::ranges::any_of(std::span(problem.matrices).subspan(1), [&](const Matrix& b) {
    return falls_short(b) || b.k_major != problem.b().k_major;
  });
  const int item = widened ? static_cast<int>(size_of(*widened)) : problem.item_bytes();
  const std::int64_t unit = groups_depth ? 1 : std::max(demands.alignment / item, 1);
  const std::int64_t k = cdiv(problem.k(), unit) * unit;
  if ((copy_a || copy_b) && k != problem.k()) copy_a = copy_b = true;

  Repacking repacking;
  for (std::size_t i = 0; i < problem.matrices.size(); ++i) {
    const Matrix& matrix = problem.matrices[i];
    const DType dtype = widened.value_or(matrix.dtype());
    if (matrix.is_nvfp4()) {
      repacking.push_back({i, dequantized_layout(matrix.values)});
    } else if (!(i == 0 ? copy_a : copy_b)) {
      continue;
    } else if (groups_depth) {
      repacking.push_back(
          {i, transposed(packed_layout(1, k, matrix.values.sizes[kRow], dtype)), false});
    } else {
      repacking.push_back(
          {i, packed_layout(distinct_matrices(matrix), matrix.values.sizes[kRow], k, dtype)});
    }
  }
  return repacking;
}

GemmProblem repacked(GemmProblem problem, const Repacking& repacking) {
  for (const auto& [index, layout, k_major] : repacking) {
    Matrix& matrix = problem.matrices[index];
    if (dtype_of(layout) != matrix.dtype()) matrix.scales.reset();
    if (index > 0) matrix.gather = {};
    matrix.values = layout;
    matrix.k_major = k_major;
  }
  return problem;
}

}  // namespace kernlet::detail
