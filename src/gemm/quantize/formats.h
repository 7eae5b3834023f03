#pragma once

#include "gemm/problem/problem.h"
#include "kernlet/gemm/quantized.h"

namespace kernlet::detail {

struct FormatInfo {
  std::string_view name;
  /// Of the array of values.
  DType dtype;
  /// Of a block, as in Scales. For 4 bits these are what `quantize` gives by default.
  int log_rows, log_columns;
  DType scale = DType::Float32;
  /// What messages call such a matrix, where its dtype says little.
  const char* origin = "Quantized";
};

/// In the order of gemm::Format.
inline constexpr FormatInfo kFormats[] = {
    {"fp8-block", DType::Float8E4M3FN, kLogBlock, kLogBlock},
    {"fp8-group", DType::Float8E4M3FN, 0, kLogBlock},
    {"fp8-row", DType::Float8E4M3FN, 0, kLogWholeAxis},
    {"int8-row", DType::Int8, 0, kLogWholeAxis},
    {"int4", DType::Uint8, 0, kLogBlock, DType::BFloat16, "Quantized in int4"},
    {"mxfp4", DType::Uint8, 0, 5, DType::Float8E8M0FNU, "Quantized in mxfp4"},
    {"nvfp4", DType::Uint8, 0, 4, DType::Float8E4M3FN, "Quantized in nvfp4"},
};

inline const FormatInfo& info_of(gemm::Format format) { return kFormats[static_cast<int>(format)]; }

/// A whole axis has one block even if it is empty.
inline std::int64_t blocks_along(std::int64_t size, int log_block) {
  return log_block == kLogWholeAxis ? 1 : (size + (1 << log_block) - 1) >> log_block;
}

/// Throws ArgumentValueError unless `quantize` or a checkpoint could have given it.
void check_encoding(const gemm::Encoding& encoding);

}  // namespace kernlet::detail
