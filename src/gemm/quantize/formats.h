#pragma once

#include "gemm/problem/problem.h"
#include "kernlet/gemm/quantized.h"

namespace kernlet::detail {

struct FormatInfo {
  std::string_view name;
  DType dtype;
  /// Of a block, as in Scales.
  int log_rows, log_columns;
};

/// In the order of gemm::Format.
inline constexpr FormatInfo kFormats[] = {
    {"fp8-block", DType::Float8E4M3FN, kLogBlock, kLogBlock},
    {"fp8-group", DType::Float8E4M3FN, 0, kLogBlock},
    {"fp8-row", DType::Float8E4M3FN, 0, kLogWholeAxis},
    {"int8-row", DType::Int8, 0, kLogWholeAxis},
};

inline const FormatInfo& info_of(gemm::Format format) { return kFormats[static_cast<int>(format)]; }

/// A whole axis has one block even if it is empty.
inline std::int64_t blocks_along(std::int64_t size, int log_block) {
  return log_block == kLogWholeAxis ? 1 : (size + (1 << log_block) - 1) >> log_block;
}

}  // namespace kernlet::detail
