#include "gemm/plan/repacking.h"

#include "kernlet/launch/launch_config.h"

namespace kernlet::detail {
namespace {

/// (batch, rows, K), with rows that start on cache lines.
TensorArg packed_layout(const TensorArg& original, DType dtype, std::int64_t k) {
  const std::int64_t batch = original.strides[kBatch] == 0 ? 1 : original.sizes[kBatch];
  const std::int64_t rows = original.sizes[kRow];
  const std::int64_t unit = (k > 256 ? 128 : 16) / size_of(dtype);
  const std::int64_t pitch = cdiv(k, unit) * unit;
  return {nullptr,
          {batch, rows, k},
          {batch > 1 ? rows * pitch : 0, pitch, 1},
          static_cast<unsigned char>(dtype),
          0};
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
  const auto falls_short = [&](const Matrix& matrix) {
    return demands.widen || (demands.k_major_only && !matrix.k_major) ||
           alignment_of(matrix.values, matrix.dense_axis()) < demands.alignment;
  };
  bool copy_a = falls_short(problem.a());
  // One kernel reads every B, so they need one layout.
  bool copy_b = std::ranges::any_of(std::span(problem.matrices).subspan(1), [&](const Matrix& b) {
    return falls_short(b) || b.k_major != problem.b().k_major;
  });
  const std::int64_t unit =
      std::max(demands.alignment / (demands.widen ? 2 : problem.item_bytes()), 1);
  const std::int64_t k = cdiv(problem.k(), unit) * unit;
  if ((copy_a || copy_b) && k != problem.k()) copy_a = copy_b = true;

  Repacking repacking;
  for (std::size_t i = 0; i < problem.matrices.size(); ++i) {
    const Matrix& matrix = problem.matrices[i];
    if (matrix.scales) {
      repacking.push_back({i, dequantized_layout(matrix.values)});
    } else if (i == 0 ? copy_a : copy_b) {
      const DType dtype = demands.widen ? DType::Float16 : matrix.dtype();
      repacking.push_back({i, packed_layout(matrix.values, dtype, k)});
    }
  }
  return repacking;
}

GemmProblem repacked(GemmProblem problem, const Repacking& repacking) {
  for (const auto& [index, layout] : repacking) problem.matrices[index] = {layout, true};
  return problem;
}

}  // namespace kernlet::detail
