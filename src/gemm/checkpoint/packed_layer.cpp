// Reads a layer of 4-bit values, in each package's own layout.
#include <algorithm>
#include <numeric>

#include "base/text.h"
#include "gemm/checkpoint/stored_layer.h"
#include "gemm/read_integers.h"
#include "kernlet/base/error.h"
#include "kernlet/launch/launch_config.h"

namespace kernlet::detail {
namespace {

using Sizes = std::vector<std::int64_t>;

// As in KernletNibbles.
constexpr unsigned kInOrder = 0x76543210;
constexpr unsigned kAwqPlaces = 0x73625140;
constexpr unsigned kEachNibble = 0x11111111;

/// Whether a tensor's last two axes are those of (N, K), or of (K, N).
enum class Major : std::uint8_t { kN, kK };

class PackedLayerReader {
 public:
  PackedLayerReader(const StoredScheme& scheme, LayerTensors& tensors)
      : scheme_(scheme), tensors_(tensors) {}

  StoredLayer read() {
    if (scheme_.layout == StoredLayout::kAwq) {
      read_awq();
    } else if (scheme_.layout == StoredLayout::kGptOss) {
      read_gpt_oss();
    } else if (scheme_.format != gemm::Format::Int4) {
      read_fp4();
    } else if (scheme_.layout == StoredLayout::kCompressedTensors) {
      read_compressed_int4();
    } else {
      read_gptq();
    }
    return std::move(layer_);
  }

 private:
  void read_gptq() {
    const NamedArgument codes = take_codes("qweight", {DType::Int32}, "(K / 8, N)");
    const bool has_indices = scheme_.has_group_indices || tensors_.has("g_idx");
    auto indices = has_indices ? std::optional(take_indices("g_idx")) : std::nullopt;
    // Some loaders leave an empty one.
    if (indices && indices->array().count() == 0 && !scheme_.has_group_indices) indices.reset();
    const std::int64_t k = indices && indices->array().rank() > 0 ? indices->array().shape().back()
                                                                  : 8 * size_of_axis(codes, -2);
    set_sizes(codes, size_of_axis(codes, -1), k);
    layer_.source.codes = nibbles(codes, Major::kK, kColumn, columns());
    take_int4_scales("scales", Major::kK);
    const NamedArgument zero_points = take_zero_points("qzeros", Major::kK);
    if (scheme_.layout == StoredLayout::kGptqV1) layer_.source.zero_points.addend = kEachNibble;
    check_gptq_zero_points(zero_points);
    if (indices) sort_columns(*indices);
  }

  /// The usual zero points need no memory.
  void check_gptq_zero_points(const NamedArgument& named) {
    const unsigned addend = layer_.source.zero_points.addend;
    const Sizes words = read_integers(named.array());
    const auto all_are = [&](unsigned zero_point) {
      return std::ranges::all_of(words, [&](std::int64_t word) {
        return static_cast<unsigned>(word) + addend == zero_point * kEachNibble;
      });
    };
    const auto has_fifteen = [](std::int64_t word) {
      return (word & word >> 1 & word >> 2 & word >> 3 & kEachNibble) != 0;
    };
    if (addend != 0 && !scheme_.borrows_in_words && std::ranges::any_of(words, has_fifteen)) {
      named.refuse_value(
          "no stored zero point of 15, which GPTQ's packages read differently in version 1",
          "Convert the checkpoint to gptq_v2 with the package that made it.");
    }
    layer_.encoding.has_zero_points = !all_are(8);
    if (scheme_.is_symmetric && !words.empty() && all_are(addend != 0 ? 9 : 7)) {
      named.refuse_value(cat("the symmetric zero points of version ", addend != 0 ? 1 : 2,
                             ", and not the other's"),
                         "Correct the config's checkpoint_format.");
    }
  }

  void read_awq() {
    const NamedArgument codes = take_codes("qweight", {DType::Int32}, "(K, N / 8)");
    set_sizes(codes, 8 * size_of_axis(codes, -1), size_of_axis(codes, -2));
    layer_.source.codes = nibbles(codes, Major::kK, kRow, columns());
    take_int4_scales("scales", Major::kK);
    take_zero_points("qzeros", Major::kK);
    layer_.source.codes.places = layer_.source.zero_points.places = kAwqPlaces;
  }

  void read_compressed_int4() {
    const NamedArgument codes = take_codes("weight_packed", {DType::Int32}, "(N, K / 8)");
    const NamedArgument shape = take_indices("weight_shape");
    // Stacked layers may have one shape between them.
    if (shape.array().rank() != 1 || shape.array().count() != 2) require_shape(shape, {2});
    const Sizes sizes = read_integers(shape.array());
    if (sizes.empty() || std::ranges::min(sizes) < 0 ||
        !std::equal(sizes.begin() + 2, sizes.end(), sizes.begin()))
      shape.refuse_value("the same two sizes for each matrix", tensors_.remedy());
    set_sizes(shape, sizes[0], sizes[1]);
    layer_.source.codes = nibbles(codes, Major::kN, kColumn, columns());
    take_int4_scales("weight_scale", Major::kN);
    if (!scheme_.is_symmetric) take_zero_points("weight_zero_point", Major::kN);
    if (scheme_.has_group_indices || tensors_.has("weight_g_idx"))
      sort_columns(take_indices("weight_g_idx"));
  }

  void read_gpt_oss() {
    const std::string prefix = tensors_.prefix_of("blocks");
    const NamedArgument codes = take_codes(prefix + "blocks", {DType::Uint8}, "(N, K / 32, 16)", 3);
    if (size_of_axis(codes, -1) != 16)
      codes.refuse_value("a last axis of 16 bytes", "Give it the shape (N, K / 32, 16).");
    set_sizes(codes, size_of_axis(codes, -3), 32 * size_of_axis(codes, -2));
    if (codes.array().count() > 0 && codes.array().byte_strides().back() != 1)
      codes.refuse_value("blocks of 16 contiguous bytes", "Make it contiguous.");
    layer_.source.codes = in_items(codes, Major::kN, kColumn, 32);
    take_scales(prefix + "scales", {DType::Uint8, DType::Float8E8M0FNU}, Major::kN);
  }

  void read_fp4() {
    const bool is_modelopt = scheme_.layout == StoredLayout::kModelOpt;
    const NamedArgument codes = take_codes(is_modelopt ? "weight" : "weight_packed",
                                           {DType::Uint8, DType::Float4E2M1FNx2}, "(N, K / 2)");
    set_sizes(codes, size_of_axis(codes, -2), 2 * size_of_axis(codes, -1));
    layer_.source.codes = in_items(codes, Major::kN, kColumn, 2);
    take_scales("weight_scale", {layer_.encoding.group_scale, DType::Uint8}, Major::kN);
    if (scheme_.format != gemm::Format::NvFp4) return;

    const NamedArgument factor =
        tensors_.take({is_modelopt ? "weight_scale_2" : "weight_global_scale"}, {DType::Float32});
    const ArrayView& array = factor.array();
    TensorArg& tensor = layer_.source.factor = {.data = array.data()};
    if (array.count() != 1) {
      if (batch_.empty() || array.count() != batch_[0] || array.shape()[0] != batch_[0])
        factor.refuse_value("one item, or one for each matrix", tensors_.remedy());
      take_batch_axis(tensor, array);
    }
    layer_.source.is_inverse = !is_modelopt;
    layer_.tensors.push_back(factor.argument);
  }

  NamedArgument take_codes(std::string_view name, std::initializer_list<DType> dtypes,
                           std::string_view shape, int rank = 2) {
    const NamedArgument codes = tensors_.take({name}, dtypes);
    const ArrayView& array = codes.array();
    if (array.rank() != rank && array.rank() != rank + 1)
      codes.refuse_value(cat("the shape ", shape, ", or a stack of those"),
                         "Pass one layer, or stack its experts.");
    if (array.rank() > rank) batch_ = {array.shape()[0]};
    layer_.values_name = name;
    layer_.tensors.push_back(codes.argument);
    return codes;
  }

  /// `origin` is the tensor that gave them.
  void set_sizes(const NamedArgument& origin, std::int64_t n, std::int64_t k) {
    constexpr std::int64_t kLongest = gemm::Encoding::kLongestPackedAxis;
    if (n > kLongest || k > kLongest)
      origin.refuse_value(cat("a matrix of at most ", kLongest, " rows and columns"),
                          "Split the layer.");
    layer_.shape = batch_;
    layer_.shape.insert(layer_.shape.end(), {n, k});
    const bool is_int4 = scheme_.format == gemm::Format::Int4;
    layer_.encoding = gemm::Encoding::for_quantizing(
        scheme_.format, k, is_int4 ? std::optional(scheme_.group) : std::nullopt);
    layer_.source.group =
        std::max(layer_.encoding.group > 0 ? layer_.encoding.group : layer_.encoding.columns, 1);
  }

  std::int64_t rows() const { return layer_.shape.end()[-2]; }
  std::int64_t columns() const { return layer_.shape.back(); }
  std::int64_t groups() const { return cdiv(columns(), layer_.source.group); }
  static std::int64_t size_of_axis(const NamedArgument& named, int from_end) {
    return named.array().shape().end()[from_end];
  }

  void require_shape(const NamedArgument& named, const Sizes& of_matrix) const {
    Sizes shape = batch_;
    shape.insert(shape.end(), of_matrix.begin(), of_matrix.end());
    if (std::ranges::equal(shape, named.array().shape())) return;
    const std::string layer = layer_.shape.empty()
                                  ? ""
                                  : cat(", for a layer of shape (", join(layer_.shape, ", "),
                                        ") in groups of ", layer_.source.group);
    named.refuse_value(cat("the shape (", join(shape, ", "), ')', layer), tensors_.remedy());
  }

  /// In bytes, along the batch, N and K.
  std::array<long long, 3> strides_of(const NamedArgument& named, Major major) const {
    const std::span<const std::int64_t> strides = named.array().byte_strides();
    const std::size_t first = batch_.size();
    return {batch_.empty() ? 0 : strides[0], strides[first + (major == Major::kK)],
            strides[first + (major == Major::kN)]};
  }

  KernletNibbles in_items(const NamedArgument& named, Major major, int axis, int per_item) const {
    const auto [batch, row, column] = strides_of(named, major);
    return {static_cast<const unsigned char*>(named.array().data()),
            {batch, row, column},
            axis,
            per_item,
            kInOrder,
            0};
  }

  /// Of words, with `across` numbers for each of the layer's rows.
  KernletNibbles nibbles(const NamedArgument& named, Major major, int axis,
                         std::int64_t across) const {
    Sizes shape = {rows(), across};
    shape[axis - kRow] = cdiv(shape[axis - kRow], 8);
    if (major == Major::kK) std::ranges::reverse(shape);
    require_shape(named, shape);
    return in_items(named, major, axis, 8);
  }

  DType take_scales(std::string_view name, std::initializer_list<DType> dtypes, Major major) {
    const NamedArgument scales = tensors_.take({name}, dtypes);
    require_shape(scales, major == Major::kN ? Sizes{rows(), groups()} : Sizes{groups(), rows()});
    TensorArg& tensor = layer_.source.scales = {.data = scales.array().data()};
    std::ranges::transform(strides_of(scales, major), tensor.strides,
                           [&](long long bytes) { return bytes / scales.array().item_size(); });
    layer_.tensors.push_back(scales.argument);
    return scales.array().dtype();
  }

  void take_int4_scales(std::string_view name, Major major) {
    layer_.encoding.group_scale =
        take_scales(name, {DType::Float16, DType::BFloat16, DType::Float32}, major);
  }

  NamedArgument take_zero_points(std::string_view name, Major major) {
    const NamedArgument named = tensors_.take({name}, {DType::Int32});
    layer_.source.zero_points = nibbles(named, major, kRow, groups());
    layer_.encoding.has_zero_points = true;
    layer_.tensors.push_back(named.argument);
    return named;
  }

  NamedArgument take_indices(std::string_view name) {
    return tensors_.take({name}, {DType::Int32, DType::Int64});
  }

  /// `named` has each column's group.
  void sort_columns(const NamedArgument& named) {
    require_shape(named, {columns()});
    const Sizes indices = read_integers(named.array());
    // That is how compressed-tensors leaves them unset.
    if (scheme_.layout == StoredLayout::kCompressedTensors &&
        std::ranges::count(indices, -1) == std::ssize(indices))
      return;
    layer_.order.resize(indices.size());
    for (std::size_t first = 0; first < indices.size(); first += columns()) {
      const std::span order = std::span(layer_.order).subspan(first, columns());
      const auto group_of = [&](std::int32_t column) { return indices[first + column]; };
      std::iota(order.begin(), order.end(), 0);
      std::ranges::sort(order, {}, [&](std::int32_t k) { return std::pair(group_of(k), k); });
      for (std::int32_t k = 0; k < columns(); ++k) {
        if (group_of(order[k]) != k / layer_.source.group) {
          named.refuse_value(
              cat(layer_.source.group, " columns in each group from 0 to ", groups() - 1),
              "Pass a whole layer, and not a shard of it, with its own config.");
        }
        layer_.encoding.is_reordered |= order[k] != k;
      }
    }
  }

  const StoredScheme& scheme_;
  LayerTensors& tensors_;
  /// The number of stacked matrices, if there is such an axis.
  Sizes batch_;
  StoredLayer layer_;
};

}  // namespace

StoredLayer read_packed_layer(const StoredScheme& scheme, LayerTensors& tensors) {
  return PackedLayerReader(scheme, tensors).read();
}

}  // namespace kernlet::detail
