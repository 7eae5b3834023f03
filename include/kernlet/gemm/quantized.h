#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <vector>

#include "kernlet/gemm/value.h"
#include "kernlet/launch/argument.h"

namespace kernlet::gemm {

/// 8-bit values of shape (..., rows, K), with a float32 scale for each block of them. Blocks at an
/// edge may be partial.
enum class Format : std::uint8_t {
  Fp8Block,  ///< Float8E4M3FN, in blocks of 128 by 128.
  Fp8Group,  ///< Float8E4M3FN, in blocks of 1 by 128.
  Fp8Row,    ///< Float8E4M3FN, in whole rows.
  Int8Row,   ///< Int8, in whole rows.
};

/// From "fp8-block", "fp8-group", "fp8-row" or "int8-row". Throws ArgumentValueError.
Format format_named(std::string_view name);
std::string_view name_of(Format format);
DType value_dtype(Format format);
/// For values of that shape, which has at least two axes.
std::vector<std::int64_t> scales_shape(Format format, std::span<const std::int64_t> values);

/// A matrix, or a batch of them, whose items are `values` times their block's entry in `scales`. It
/// stands wherever A or B does. Like an Argument it refers to what it was made from.
class Quantized {
 public:
  Quantized(Format format, const Argument& values, const Argument& scales,
            bool is_transposed = false);

  /// With its last two axes exchanged, as weights of shape (N, K) are for B.
  Quantized transposed() const { return {format_, items_[1], items_[2], !is_transposed_}; }

  operator Argument() const { return Argument::tuple(items_, "Quantized"); }

 private:
  std::array<Argument, 3> items_;
  Format format_;
  bool is_transposed_;
};

/// The shape of the values that `quantize` makes of `x`, which is its own. It checks `x`.
std::vector<std::int64_t> quantized_shape(const Argument& x);

/// Fills the values and the scales of `out`, a Quantized, from `x`. A scale is its block's largest
/// magnitude over the largest value of the format.
void quantize(const Argument& x, const Argument& out, std::optional<Stream> stream = {});

/// Fills `out`, of float16, bfloat16 or float32, with the items of `x`, a Quantized.
void dequantize(const Argument& x, const Argument& out, std::optional<Stream> stream = {});

/// As an epilogue's result, whose output is then a Quantized. Only Fp8Group fits in a tile.
Value quantize(const Value& x, Format format);

}  // namespace kernlet::gemm
