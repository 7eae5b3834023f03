#include "gemm/problem/wrappers.h"

#include <algorithm>

#include "base/text.h"
#include "gemm/quantize/formats.h"
#include "kernlet/gemm/grouped.h"

namespace kernlet::detail {
namespace {

struct Tag {
  char kind[10];
  gemm::Format format;
  bool is_transposed;
};

constexpr Tag kGroupedTag{"Grouped", {}, false};
constexpr auto kQuantizedTags = [] {
  std::array<Tag, 2 * std::size(kFormats)> tags{};
  for (std::size_t i = 0; i < tags.size(); ++i)
    tags[i] = {"Quantized", static_cast<gemm::Format>(i / 2), i % 2 == 1};
  return tags;
}();

/// A sequence keeps a copy of the tag, so it is compared by its bytes.
bool has_tag(const Argument& argument, const Tag& tag, std::size_t items) {
  if (argument.kind() != Argument::Kind::Tuple || argument.items().size() != items) return false;
  const Argument& first = argument.items()[0];
  return first.kind() == Argument::Kind::Bytes &&
         std::ranges::equal(first.bytes(), std::as_bytes(std::span(&tag, 1)));
}

const Tag* quantized_tag(const Argument& argument) {
  if (argument.kind() != Argument::Kind::Tuple) return nullptr;
  const auto* found = std::ranges::find_if(
      kQuantizedTags, [&](const Tag& tag) { return has_tag(argument, tag, 3); });
  return found == kQuantizedTags.end() ? nullptr : found;
}

KernletIndices to_indices(const NamedArgument& named, std::int64_t least, std::int64_t most) {
  const ArrayView& array = named.array();
  if (array.rank() != 1 || (array.dtype() != DType::Int32 && array.dtype() != DType::Int64))
    named.refuse_type("a vector of int32 or int64", "Flatten it, or convert it to one of those.");
  if (array.count() < least || array.count() > most)
    named.refuse_value(cat("from ", least, " to ", most, " items"),
                       array.count() < least ? "Pass an end for each group." : "Split the GEMM.");
  // An empty array may have no address, which would say that there are no indices.
  static constexpr std::int64_t kNothing = 0;
  const TensorArg tensor = to_tensor(named, {false, true});
  return {array.count() > 0 ? tensor.data : &kNothing, tensor.strides[kColumn],
          static_cast<int>(array.count()), array.dtype() == DType::Int64};
}

ArrayView with_last_axes_exchanged(const ArrayView& array) {
  std::int64_t shape[ArrayView::kMaxRank];
  std::int64_t strides[ArrayView::kMaxRank];
  std::ranges::copy(array.shape(), shape);
  std::ranges::copy(array.byte_strides(), strides);
  const int last = array.rank() - 1;
  std::swap(shape[last - 1], shape[last]);
  std::swap(strides[last - 1], strides[last]);
  ArrayView view;
  view.assign(array.data(), array.dtype(), array.item_size(), array.device(), array.rank(), shape,
              strides, 1);
  view.set_read_only(array.read_only());
  return view;
}

}  // namespace

bool is_grouped(const Argument& argument) { return has_tag(argument, kGroupedTag, 4); }
bool is_quantized(const Argument& argument) { return quantized_tag(argument) != nullptr; }

Unwrapped::Unwrapped(const NamedArgument& given)
    : function_(given.function), name_(given.name), values_(&given.argument) {
  if (values_->kind() != Argument::Kind::Tuple) [[likely]] {
    return;
  }
  if (is_grouped(*values_)) unwrap_groups(values_->items());
  if (const Tag* tag = quantized_tag(*values_)) {
    format = tag->format;
    is_transposed = tag->is_transposed;
    unwrap_scales(values_->items());
  }
}

void Unwrapped::unwrap_groups(Arguments items) {
  values_ = &items[1];
  ends = to_indices({function_, "ends", items[2]}, 1, gemm::Grouped::kMostGroups);
  if (items[3].kind() != Argument::Kind::Null)
    gather = to_indices({function_, "gather", items[3]}, 0, kLongestAxis);
}

void Unwrapped::unwrap_scales(Arguments items) {
  const FormatInfo& info = info_of(format.value_or(gemm::Format{}));
  const NamedArgument named{function_, name_, items[1]};
  const ArrayView& values = named.array();
  if (values.rank() < 2 || values.rank() > ArrayView::kMaxRank || values.dtype() != info.dtype) {
    named.refuse_type(
        cat(info.name, " values: a matrix of ", name_of(info.dtype), ", or a batch of them"),
        "gemm.quantize and gemm.load_quantized give those.");
  }
  if (std::ranges::max(values.shape().last(2)) > kLongestAxis)
    named.refuse_value(cat("at most ", kLongestAxis, " rows and columns"), "Split the matrix.");

  const NamedArgument of_scales{function_, "the scales", items[2]};
  const ArrayView& scales = of_scales.array();
  if (scales.dtype() != DType::Float32)
    of_scales.refuse_type(cat("float32 for ", name_), "Convert them, as gemm.load_quantized does.");
  const int rows = values.rank() - 2;
  if (scales.rank() != values.rank() ||
      !std::ranges::equal(scales.shape().first(rows), values.shape().first(rows)) ||
      scales.shape()[rows] != blocks_along(values.shape()[rows], info.log_rows) ||
      scales.shape()[rows + 1] != blocks_along(values.shape()[rows + 1], info.log_columns)) {
    of_scales.refuse_value(
        cat("the shape (",
            join(scales_shape(format.value_or(gemm::Format{}), values.shape()), ", "), "), since ",
            name_, " has ", info.name, " values of shape ", values.shape_text()),
        "Pass the scales that belong to those values, or name their format.");
  }
  to_tensor(of_scales);  // It checks the alignment.
  views_[0] = is_transposed ? with_last_axes_exchanged(values) : values;
  views_[1] = is_transposed ? with_last_axes_exchanged(scales) : scales;
  quantized_values_ = Argument(views_[0], "Quantized");
  values_ = &quantized_values_;
}

std::optional<Scales> Unwrapped::scales() const {
  if (!format) return std::nullopt;
  const FormatInfo& info = info_of(*format);
  const Argument array(views_[1]);
  return Scales{to_tensor({function_, name_, array}),
                is_transposed ? info.log_columns : info.log_rows,
                is_transposed ? info.log_rows : info.log_columns};
}

}  // namespace kernlet::detail

namespace kernlet::gemm {

Grouped::Grouped(const Argument& matrix, const Argument& ends, const Argument& gather)
    : items_{Argument::by_value(detail::kGroupedTag), matrix, ends, gather} {}

Quantized::Quantized(Format format, const Argument& values, const Argument& scales,
                     bool is_transposed)
    : items_{Argument::by_value(
                 detail::kQuantizedTags.at(2 * static_cast<std::size_t>(format) + is_transposed)),
             values, scales},
      format_(format),
      is_transposed_(is_transposed) {}

}  // namespace kernlet::gemm
