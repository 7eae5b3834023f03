#pragma once

#include <array>
#include <optional>
#include <vector>

#include "kernlet/gemm/encoding.h"
#include "kernlet/gemm/value.h"
#include "kernlet/launch/argument.h"

namespace kernlet::detail {

/// The first item of a Quantized as an Argument. No byte of it is padding.
struct QuantizedTag {
  char kind[11] = "Quantized";
  std::uint8_t is_transposed = 0;
  gemm::Encoding encoding;
};

}  // namespace kernlet::detail

namespace kernlet::gemm {

/// A matrix, or a batch of them, whose items are `values` times their block's entry in `scales`. It
/// stands wherever A or B does. Like an Argument it refers to what it was made from.
class Quantized {
 public:
  Quantized(const Encoding& encoding, const Argument& values, const Argument& scales,
            bool is_transposed = false);
  Quantized(const Quantized& other);
  Quantized& operator=(const Quantized&) = delete;
  ~Quantized() = default;

  /// With its last two axes exchanged, as weights of shape (N, K) are for B.
  Quantized transposed() const {
    return {tag_.encoding, items_[1], items_[2], tag_.is_transposed == 0};
  }

  operator Argument() const { return Argument::tuple(items_, "Quantized"); }

 private:
  detail::QuantizedTag tag_;
  std::array<Argument, 3> items_;
};

/// The shape of `x`, once that has passed the checks of `quantize`.
std::vector<std::int64_t> quantized_shape(const Argument& x);

/// Fills the values and the scales of `out`, a Quantized, from `x`. Its encoding is one that
/// Encoding::for_quantizing() gives.
void quantize(const Argument& x, const Argument& out, std::optional<Stream> stream = {});

/// Fills `out`, of float16, bfloat16 or float32, with the items of `x`, a Quantized.
void dequantize(const Argument& x, const Argument& out, std::optional<Stream> stream = {});

/// As an epilogue's result, whose output is then a Quantized. Only Fp8Group fits in a tile.
Value quantize(const Value& x, Format format);

}  // namespace kernlet::gemm
