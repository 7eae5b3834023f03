#include "gemm/problem/wrappers.h"

#include <algorithm>
#include <cstring>

#include "base/text.h"
#include "gemm/packed/layout.h"
#include "gemm/quantize/formats.h"
#include "kernlet/gemm/grouped.h"

namespace kernlet::detail {
namespace {

constexpr char kGroupedTag[] = "Grouped";
static_assert(std::has_unique_object_representations_v<QuantizedTag>);

/// A sequence keeps a copy of the tag, so it is known by its first bytes.
bool has_tag(const Argument& argument, std::string_view kind, std::size_t bytes,
             std::size_t items) {
  if (argument.kind() != Argument::Kind::Tuple || argument.items().size() != items) return false;
  const Argument& first = argument.items()[0];
  return first.kind() == Argument::Kind::Bytes && first.bytes().size() == bytes &&
         std::memcmp(first.bytes().data(), kind.data(), kind.size()) == 0;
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

/// With `columns`, the last axis first gets that size and a stride of 0.
ArrayView as_matrices(const ArrayView& array, bool is_transposed,
                      std::optional<std::int64_t> columns = {}) {
  if (!is_transposed && !columns) return array;
  std::int64_t shape[ArrayView::kMaxRank];
  std::int64_t strides[ArrayView::kMaxRank];
  std::ranges::copy(array.shape(), shape);
  std::ranges::copy(array.byte_strides(), strides);
  const int last = array.rank() - 1;
  if (columns) {
    shape[last] = *columns;
    strides[last] = 0;
  }
  if (is_transposed) {
    std::swap(shape[last - 1], shape[last]);
    std::swap(strides[last - 1], strides[last]);
  }
  ArrayView view;
  view.assign(array.data(), array.dtype(), array.item_size(), array.device(), array.rank(), shape,
              strides, 1);
  view.set_read_only(array.read_only());
  return view;
}

/// Kernels read words of it. Bulk copies need more of the address, but a plan sees only the first
/// matrix's.
void check_packed_part(const NamedArgument& named) {
  const ArrayView& array = named.array();
  bool fits =
      reinterpret_cast<std::uintptr_t>(array.data()) % 4 == 0 && array.byte_strides().back() == 1;
  for (int axis = 0; axis + 1 < array.rank(); ++axis)
    fits &= array.shape()[axis] == 1 ||
            (array.byte_strides()[axis] % 16 == 0 && array.byte_strides()[axis] >= 0);
  if (!fits && array.count() > 0)
    named.refuse_value("packed bytes that are contiguous and aligned", "Copy them to a new array.");
}

}  // namespace

bool is_grouped(const Argument& argument) {
  return has_tag(argument, kGroupedTag, sizeof kGroupedTag, 4);
}
bool is_quantized(const Argument& argument) {
  return has_tag(argument, QuantizedTag{}.kind, sizeof(QuantizedTag), 3);
}

Unwrapped::Unwrapped(const NamedArgument& given)
    : function_(given.function), name_(given.name), values_(&given.argument) {
  if (values_->kind() != Argument::Kind::Tuple) [[likely]] {
    return;
  }
  if (is_grouped(*values_)) unwrap_groups(values_->items());
  if (is_quantized(*values_)) unwrap_scales(values_->items());
}

void Unwrapped::unwrap_groups(Arguments items) {
  values_ = &items[1];
  ends = to_indices({function_, "ends", items[2]}, 1, gemm::Grouped::kMostGroups);
  if (items[3].kind() != Argument::Kind::Null)
    gather = to_indices({function_, "gather", items[3]}, 0, kLongestAxis);
}

void Unwrapped::unwrap_scales(Arguments items) {
  QuantizedTag tag;
  std::memcpy(&tag, items[0].bytes().data(), sizeof tag);
  encoding = tag.encoding;
  check_encoding(encoding);
  format = encoding.format;
  is_transposed = tag.is_transposed != 0;

  const FormatInfo& info = info_of(encoding.format);
  const NamedArgument named{function_, name_, items[1]};
  const NamedArgument scales{function_, "the scales", items[2]};
  const ArrayView& values = named.array();
  constexpr std::string_view kRemedy = "gemm.quantize and gemm.load_quantized give those.";
  if (values.rank() < 2 || values.rank() > ArrayView::kMaxRank || values.dtype() != info.dtype) {
    named.refuse_type(
        cat(info.name, " values: a matrix of ", name_of(info.dtype), ", or a batch of them"),
        kRemedy);
  }
  const std::int64_t longest =
      encoding.is_packed() ? gemm::Encoding::kLongestPackedAxis : kLongestAxis;
  if (std::ranges::max(values.shape().last(2)) > longest)
    named.refuse_value(cat("at most ", longest, " rows and columns"), "Split the matrix.");
  check_scales(scales, values.shape());
  std::optional<std::int64_t> columns;
  if (encoding.is_packed()) {
    columns = encoding.columns;
    if (const std::int64_t bytes = PackedLayout(encoding, 0).row_bytes;
        values.shape().back() != bytes)
      named.refuse_value(cat("rows of ", bytes, " bytes, for ", encoding.columns, " columns"),
                         kRemedy);
    check_packed_part(named);
    check_packed_part(scales);
  }
  views_[0] = as_matrices(values, is_transposed, columns);
  views_[1] = as_matrices(scales.array(), is_transposed);
  quantized_values_ = Argument(views_[0], info.origin);
  values_ = &quantized_values_;
}

void Unwrapped::check_scales(const NamedArgument& named,
                             std::span<const std::int64_t> shape) const {
  const FormatInfo& info = info_of(encoding.format);
  const ArrayView& scales = named.array();
  if (scales.dtype() != encoding.scales_dtype())
    named.refuse_type(cat(name_of(encoding.scales_dtype()), " for ", name_),
                      "Convert them, as gemm.load_quantized does.");
  const std::size_t rows = shape.size() - 2;
  const std::array<std::int64_t, 2> last =
      encoding.is_packed()
          ? std::array<std::int64_t, 2>{1, PackedLayout(encoding, shape[rows]).scales_bytes}
          : std::array{blocks_along(shape[rows], info.log_rows),
                       blocks_along(shape[rows + 1], info.log_columns)};
  if (scales.rank() != std::ssize(shape) ||
      !std::ranges::equal(scales.shape().first(rows), shape.first(rows)) ||
      !std::ranges::equal(scales.shape().last(2), last)) {
    named.refuse_value(cat("the shape (", join(encoding.scales_shape(shape), ", "), "), since ",
                           name_, " has ", info.name, " values of shape (", join(shape, ", "), ')'),
                       "Pass the scales that belong to those values, or name their format.");
  }
  to_tensor(named);  // It checks the alignment.
}

std::optional<Scales> Unwrapped::scales() const {
  if (!format) return std::nullopt;
  const FormatInfo& info = info_of(*format);
  const int log_columns = encoding.is_packed() ? log_stored_group(encoding) : info.log_columns;
  const Argument array(views_[1]);
  return Scales{to_tensor({function_, name_, array}), is_transposed ? log_columns : info.log_rows,
                is_transposed ? info.log_rows : log_columns};
}

Matrix Unwrapped::matrix(TensorArg tensor, int axis) const {
  if (!encoding.is_packed()) return {tensor, axis == kColumn, scales(), gather};
  axis = is_transposed ? kRow : kColumn;
  tensor.sizes[axis] = PackedLayout(encoding, 0).row_bytes;
  normalize_strides(tensor, axis);
  return {tensor, axis == kColumn, scales(), gather, encoding};
}

}  // namespace kernlet::detail

namespace kernlet::gemm {

Grouped::Grouped(const Argument& matrix, const Argument& ends, const Argument& gather)
    : items_{Argument::by_value(detail::kGroupedTag), matrix, ends, gather} {}

Quantized::Quantized(const Encoding& encoding, const Argument& values, const Argument& scales,
                     bool is_transposed)
    : tag_{.is_transposed = is_transposed, .encoding = encoding},
      items_{Argument::by_value(tag_), values, scales} {}

Quantized::Quantized(const Quantized& other)
    : tag_(other.tag_), items_{Argument::by_value(tag_), other.items_[1], other.items_[2]} {}

}  // namespace kernlet::gemm
