#include "gemm/quantize/formats.h"

#include <algorithm>
#include <charconv>

#include "base/text.h"
#include "gemm/packed/layout.h"
#include "kernlet/base/error.h"

namespace kernlet::detail {
namespace {

constexpr DType kGroupScales[] = {DType::BFloat16, DType::Float16, DType::Float32,
                                  DType::Float8E8M0FNU, DType::Float8E4M3FN};

[[noreturn]] void refuse_encoding(std::string_view text) {
  throw ArgumentValueError(cat("'", text, "' does not describe a packed matrix. A 4-bit Quantized ",
                               "comes from gemm.quantize or gemm.load_quantized."));
}

std::vector<std::int64_t> matrices_shape(std::span<const std::int64_t> shape) {
  if (shape.size() < 2)
    throw ArgumentValueError("Quantised values have at least two axes. Add one for the rows.");
  return {shape.begin(), shape.end()};
}

}  // namespace

void check_encoding(const gemm::Encoding& encoding) {
  const auto [format, scale, has_zero_points, is_reordered, columns, group] = encoding;
  if (static_cast<std::size_t>(format) >= std::size(kFormats)) refuse_encoding("?");
  if (!encoding.is_packed()) return;
  const FormatInfo& info = info_of(format);
  const bool fits_format =
      format == gemm::Format::Int4
          ? is_gemm_dtype(scale) && size_of(scale) > 1 && group >= 0 && group % 16 == 0
          : scale == info.scale && group == 1 << info.log_columns && !has_zero_points &&
                !is_reordered;
  if (!fits_format || columns < 0 || columns > gemm::Encoding::kLongestPackedAxis)
    refuse_encoding(encoding.to_string());
}

}  // namespace kernlet::detail

namespace kernlet::gemm {

using detail::cat;

Format format_named(std::string_view name) {
  const auto* found = std::ranges::find(detail::kFormats, name, &detail::FormatInfo::name);
  if (found != std::end(detail::kFormats)) return static_cast<Format>(found - detail::kFormats);
  std::vector<std::string_view> names;
  for (const detail::FormatInfo& info : detail::kFormats) names.push_back(info.name);
  throw ArgumentValueError(
      cat("There is no format '", name, "'. Choose from ", detail::join(names, ", "), '.'));
}

std::string_view name_of(Format format) { return detail::info_of(format).name; }

Encoding Encoding::for_quantizing(Format format, std::int64_t columns,
                                  std::optional<std::int64_t> group) {
  const detail::FormatInfo& info = detail::info_of(format);
  const std::int64_t usual = info.log_columns == detail::kLogWholeAxis ? -1 : 1 << info.log_columns;
  const std::int64_t wanted = group.value_or(usual);
  if (format != Format::Int4 && wanted != usual) {
    throw ArgumentValueError(cat("quantize: ", info.name, " has a scale for each ",
                                 usual < 0 ? "row" : cat(usual, " columns"),
                                 ", and got group=", wanted, ". Leave out `group`."));
  }
  Encoding encoding(format);
  if (!encoding.is_packed()) return encoding;
  if (columns > kLongestPackedAxis) {
    throw ArgumentValueError(cat("quantize: a 4-bit matrix has at most ", kLongestPackedAxis,
                                 " columns, and got ", columns, ". Split the matrix."));
  }
  const bool is_whole =
      format == Format::Int4 && (wanted == -1 || (wanted > 0 && wanted >= columns));
  if (!is_whole && (wanted <= 0 || wanted % 16 != 0)) {
    throw ArgumentValueError(cat("quantize: expected a group that is a multiple of 16, got ",
                                 wanted, ". For one scale in each row, pass -1."));
  }
  encoding.group_scale = info.scale;
  encoding.columns = static_cast<std::int32_t>(columns);
  encoding.group = is_whole ? 0 : static_cast<std::int32_t>(wanted);
  return encoding;
}

std::string Encoding::to_string() const {
  if (!is_packed()) return std::string(name_of(format));
  return cat(name_of(format), ' ', columns, ' ', group, ' ', name_of(group_scale),
             has_zero_points ? " zero-points" : "", is_reordered ? " reordered" : "");
}

Encoding Encoding::parse(std::string_view text) {
  std::string_view rest = text;
  const auto next = [&] {
    const std::string_view word = rest.substr(0, rest.find(' '));
    rest.remove_prefix(std::min(word.size() + 1, rest.size()));
    return word;
  };
  Encoding encoding(format_named(next()));
  if (encoding.is_packed()) {
    for (std::int32_t* number : {&encoding.columns, &encoding.group}) {
      const std::string_view word = next();
      const auto [end, error] = std::from_chars(word.begin(), word.end(), *number);
      if (error != std::errc() || end != word.end()) detail::refuse_encoding(text);
    }
    const std::string_view scale = next();
    for (const DType dtype : detail::kGroupScales) {
      if (name_of(dtype) == scale) encoding.group_scale = dtype;
    }
    encoding.has_zero_points = rest.starts_with("zero-points") && next() == "zero-points";
    encoding.is_reordered = rest == "reordered";
  }
  if (!rest.empty() && !encoding.is_reordered) detail::refuse_encoding(text);
  detail::check_encoding(encoding);
  return encoding;
}

DType Encoding::values_dtype() const { return detail::info_of(format).dtype; }

std::vector<std::int64_t> Encoding::values_shape(std::span<const std::int64_t> shape) const {
  std::vector<std::int64_t> sizes = detail::matrices_shape(shape);
  if (is_packed()) sizes.back() = detail::PackedLayout(*this, sizes.end()[-2]).row_bytes;
  return sizes;
}

std::vector<std::int64_t> Encoding::scales_shape(std::span<const std::int64_t> shape) const {
  std::vector<std::int64_t> sizes = detail::matrices_shape(shape);
  std::int64_t& rows = sizes.end()[-2];
  if (is_packed()) {
    sizes.back() = detail::PackedLayout(*this, std::exchange(rows, 1)).scales_bytes;
  } else {
    rows = detail::blocks_along(rows, detail::info_of(format).log_rows);
    sizes.back() = detail::blocks_along(sizes.back(), detail::info_of(format).log_columns);
  }
  return sizes;
}

Value quantize(const Value& x, Format format) {
  if (format == Format::Fp8Group) return Value::apply("quantize_fp8_group", {x});
  throw ArgumentValueError(cat("An epilogue can quantise its result only to fp8-group, and not to ",
                               name_of(format), ". Return the value, and quantise the array."));
}

}  // namespace kernlet::gemm
