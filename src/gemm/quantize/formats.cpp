#include "gemm/quantize/formats.h"

#include <algorithm>

#include "base/text.h"
#include "kernlet/base/error.h"

namespace kernlet::gemm {

Format format_named(std::string_view name) {
  const auto* found = std::ranges::find(detail::kFormats, name, &detail::FormatInfo::name);
  if (found != std::end(detail::kFormats)) return static_cast<Format>(found - detail::kFormats);
  std::vector<std::string_view> names;
  for (const detail::FormatInfo& info : detail::kFormats) names.push_back(info.name);
  throw ArgumentValueError(
      detail::cat("There is no format '", name, "'. Choose from ", detail::join(names, ", "), '.'));
}

std::string_view name_of(Format format) { return detail::info_of(format).name; }

DType value_dtype(Format format) { return detail::info_of(format).dtype; }

std::vector<std::int64_t> scales_shape(Format format, std::span<const std::int64_t> values) {
  if (values.size() < 2)
    throw ArgumentValueError("Quantised values have at least two axes. Add one for the rows.");
  std::vector<std::int64_t> shape(values.begin(), values.end());
  shape.end()[-2] = detail::blocks_along(shape.end()[-2], detail::info_of(format).log_rows);
  shape.back() = detail::blocks_along(shape.back(), detail::info_of(format).log_columns);
  return shape;
}

Value quantize(const Value& x, Format format) {
  if (format == Format::Fp8Group) return Value::apply("quantize_fp8_group", {x});
  throw ArgumentValueError(detail::cat(
      "An epilogue can quantise its result only to fp8-group, since a scale of ", name_of(format),
      " spans several tiles. Return the value, and quantise the array."));
}

}  // namespace kernlet::gemm
