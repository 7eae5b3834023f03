#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernlet/base/dtype.h"

namespace kernlet::gemm {

/// Values of shape (..., rows, K), with a scale for each block of them. Blocks at an edge may be
/// partial.
enum class Format : std::uint8_t {
  Fp8Block,  ///< Float8E4M3FN, in blocks of 128 by 128.
  Fp8Group,  ///< Float8E4M3FN, in blocks of 1 by 128.
  Fp8Row,    ///< Float8E4M3FN, in whole rows.
  Int8Row,   ///< Int8, in whole rows.
  Int4,      ///< 4-bit integers less a zero point, in groups of a row.
  MxFp4,     ///< E2M1, with a power of two for each 32 of a row.
  NvFp4,     ///< E2M1, with a Float8E4M3FN for each 16 of a row, and a factor for the matrix.
};

/// From a name such as "fp8-block" or "int4". Throws ArgumentValueError.
Format format_named(std::string_view name);
std::string_view name_of(Format format);

/// All that says how to read the two arrays of a Quantized. For 8 bits that is the format alone,
/// and the scales are Float32. For 4 bits both arrays are bytes, packed in kernlet's own layout.
struct Encoding {
  /// The most rows, and the most columns, of a 4-bit matrix.
  static constexpr std::int64_t kLongestPackedAxis = 1 << 24;

  Encoding(Format of = Format::Fp8Block) : format(of) {}

  /// What `quantize` gives a matrix with that many columns. Only Int4 has a choice of `group`: a
  /// multiple of 16 that is 128 by default, or -1 for whole rows.
  static Encoding for_quantizing(Format format, std::int64_t columns,
                                 std::optional<std::int64_t> group = {});

  /// The text starts with the format's name. Every later release parses it.
  std::string to_string() const;
  static Encoding parse(std::string_view text);

  bool is_packed() const { return format >= Format::Int4; }
  DType values_dtype() const;
  DType scales_dtype() const { return is_packed() ? DType::Uint8 : DType::Float32; }
  /// For matrices of that shape, which has at least two axes.
  std::vector<std::int64_t> values_shape(std::span<const std::int64_t> shape) const;
  std::vector<std::int64_t> scales_shape(std::span<const std::int64_t> shape) const;

  auto operator<=>(const Encoding&) const = default;

  Format format;

  // The rest is for 4 bits.

  DType group_scale = DType::Other;
  /// Otherwise each zero point is 8.
  bool has_zero_points = false;
  /// Whether the columns are stored in another order, in which the groups are contiguous.
  bool is_reordered = false;
  std::int32_t columns = 0;
  /// The columns under one scale, or 0 for a whole row.
  std::int32_t group = 0;
};

}  // namespace kernlet::gemm
