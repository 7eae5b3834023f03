#include "gemm/plan/mainloops.h"

#include <algorithm>

#include "gemm/packed/layout.h"
#include "gemm/quantize/formats.h"

namespace kernlet::detail {

bool can_read_scales(const GemmProblem& problem) {
  // Past this, a sum of int8 products could overflow 32 bits.
  constexpr std::int64_t kDeepestInt8 = (1 << 17) - 1;
  const bool is_int8 = problem.a().dtype() == DType::Int8;
  const auto is_readable = [&](const Matrix& matrix) {
    if (size_of(matrix.dtype()) != 1 || matrix.is_packed() ||
        (matrix.dtype() == DType::Int8) != is_int8)
      return false;
    if (!matrix.scales) return true;
    const auto [tensor, log_rows, log_columns] = *matrix.scales;
    // Along K, a B's scales change only between k-blocks, and then for 128 columns together.
    return log_columns == kLogWholeAxis ||
           (log_columns == kLogBlock && (&matrix == &problem.a() || log_rows == kLogBlock));
  };
  return problem.is_quantized() && std::ranges::all_of(problem.matrices, is_readable) &&
         (!is_int8 || problem.k() <= kDeepestInt8);
}

bool can_decode(const GemmProblem& problem) {
  const auto is_decodable = [&](const Matrix& b) {
    if (!b.is_packed() || !b.k_major || alignment_of(b.values, kColumn) != 16 ||
        reinterpret_cast<std::uintptr_t>(b.scales.value_or(Scales{}).tensor.data) % 16 != 0)
      return false;
    // One copy of A can follow only one order.
    return !b.encoding.is_reordered || (b.values.strides[kBatch] == 0 && !problem.a().is_packed());
  };
  return problem.weights() > 0 && problem.wide_dtype() != DType::Float32 &&
         std::ranges::all_of(std::span(problem.matrices).subspan(1), is_decodable);
}

bool decodes_in_one_kernel(const GemmProblem& problem) {
  const gemm::Encoding& last = problem.matrices[problem.weights()].encoding;
  return problem.column_unit() == 1 &&
         (problem.weights() == 1 || (last == problem.b().encoding && !last.is_reordered));
}

std::vector<TileConfig> decoding_tiles(const GemmProblem& problem) {
  std::vector<TileConfig> tiles;
  // No thread has more than 128 accumulators.
  for (int rows = 16; rows * problem.weights() <= 128 && (rows == 16 || problem.m() > rows / 2);
       rows *= 2) {
    for (const int warpgroups : {1, 2})
      tiles.push_back(
          {rows, kScaleTileRows * warpgroups * problem.weights(), warpgroups, false, 2});
  }
  return tiles;
}

int packed_stage_bytes(const TileConfig& tile, const gemm::Encoding& encoding) {
  const int depth = tile.k_blocks * kPackedColumnUnit;
  const auto groups = static_cast<int>(blocks_along(depth, log_stored_group(encoding)));
  return tile.n * depth / 2 + tile.n / kScaleTileRows * groups * record_bytes(encoding);
}

}  // namespace kernlet::detail
