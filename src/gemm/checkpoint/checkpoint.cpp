#include "kernlet/gemm/checkpoint.h"

#include <algorithm>
#include <cstring>

#include "base/overlap.h"
#include "base/text.h"
#include "gemm/checkpoint/stored_layer.h"
#include "gemm/pack.h"
#include "gemm/packed/conversions.h"
#include "gemm/problem/wrappers.h"
#include "kernlet/base/error.h"

namespace kernlet::detail {
namespace {

/// The scheme that the tensors are most likely meant for is tried first, and gives any error.
StoredLayer read_layer(const gemm::CheckpointLayer::Tensors& given, StoredSchemes schemes) {
  const auto weight = given.find("weight");
  const ArrayView* values = weight == given.end() ? nullptr : weight->second.array();
  std::ranges::partition(schemes.readable, [&](const StoredScheme& scheme) {
    const bool has_weight =
        scheme.layout == StoredLayout::kBytes || scheme.layout == StoredLayout::kModelOpt;
    return values ? has_weight && values->dtype() == gemm::Encoding(scheme.format).values_dtype()
                  : !has_weight;
  });
  const std::string remedy = cat("Pass the config that belongs to these tensors.",
                                 schemes.unreadable.empty() ? ""
                                                            : cat(" For some of its layers, ",
                                                                  schemes.unreadable.front(), '.'));
  std::exception_ptr first_error;
  std::vector<StoredLayer> readings;
  for (const StoredScheme& scheme : schemes.readable) {
    try {
      LayerTensors tensors(given, remedy);
      StoredLayer layer = scheme.layout == StoredLayout::kBytes
                              ? read_byte_layer(scheme, tensors, !schemes.unreadable.empty())
                              : read_packed_layer(scheme, tensors);
      tensors.refuse_the_rest();
      readings.push_back(std::move(layer));
    } catch (const Error&) {
      if (!first_error) first_error = std::current_exception();
    }
  }
  if (readings.empty()) std::rethrow_exception(first_error);
  const std::int32_t group = readings[0].encoding.group;
  for (const StoredLayer& other : readings) {
    if (other.encoding.group == group) continue;
    throw ArgumentValueError(
        cat(kLoadQuantized, ": the layer's shapes fit the config's groups of both ", group, " and ",
            other.encoding.group, ".\nPass a config with only this layer's scheme."));
  }
  return std::move(readings[0]);
}

void check_target(const NamedArgument& out, const Unwrapped& parts, const StoredLayer& layer) {
  if (!parts.format || parts.ends || parts.is_transposed || parts.encoding != layer.encoding ||
      !std::ranges::equal(parts.values().array().shape(), layer.shape)) {
    out.refuse_value(cat("a Quantized in ", layer.encoding.to_string(), ", of shape (",
                         join(layer.shape, ", "), ')'),
                     "Make it from the layer's encoding() and shape().");
  }
  const Arguments written = out.argument.items().last(layer.encoding.is_packed() ? 2 : 1);
  for (const Argument& part : written) {
    const ArrayView& array = *part.array();
    const auto overlaps = [&](const Argument& other) {
      return &other != &part && may_overlap(array, *other.array());
    };
    if (array.read_only() || !array.contiguous() || std::ranges::any_of(layer.tensors, overlaps) ||
        std::ranges::any_of(written, overlaps))
      out.refuse_value("contiguous memory of its own", "Pass new arrays.");
  }
}

/// It is padded with zeros.
void write_order(const StoredLayer& layer, const KernletPackedMatrix& to, Device device) {
  std::vector<std::int32_t> order(cdiv(to.columns, 4) * 4);
  const std::size_t bytes = order.size() * sizeof order[0];
  for (std::int64_t batch = 0; batch < to.codes.sizes[kBatch]; ++batch) {
    std::copy_n(layer.order.begin() + batch * to.columns, to.columns, order.begin());
    void* target = to.scales + batch * to.matrix_step + to.order_offset;
    if (device.is_host()) {
      std::memcpy(target, order.data(), bytes);
    } else {
      Gpu::get(device).copy_in_order(target, order.data(), bytes);
    }
  }
}

}  // namespace
}  // namespace kernlet::detail

namespace kernlet::gemm {

CheckpointLayer::CheckpointLayer(const Tensors& tensors, const Config& config)
    : layer_(std::make_shared<detail::StoredLayer>(
          detail::read_layer(tensors, detail::read_schemes(config)))) {}

const Encoding& CheckpointLayer::encoding() const { return layer_->encoding; }
const std::vector<std::int64_t>& CheckpointLayer::shape() const { return layer_->shape; }
const std::string& CheckpointLayer::values_name() const { return layer_->values_name; }

void CheckpointLayer::convert(const Argument& out, std::optional<Stream> stream) const {
  const detail::NamedArgument named{detail::kLoadQuantized, "out", out};
  const detail::Unwrapped parts(named);
  detail::check_target(named, parts, *layer_);
  detail::Matrix to = parts.matrix(detail::to_tensor(parts.values()), detail::kColumn);
  detail::Scales scales = to.scales.value_or(detail::Scales{});
  if (shape().size() == 3) {
    detail::take_batch_axis(to.values, parts.values().array());
    detail::take_batch_axis(scales.tensor, *parts.scales_array());
  }
  to.scales = scales;

  std::vector<Argument> all = layer_->tensors;
  all.push_back(out);
  const detail::LaunchContext context(detail::kLoadQuantized, all, stream);
  if (to.is_packed()) {
    const KernletPackedMatrix packed = detail::to_packed_matrix(to);
    if (packed.order_offset > 0) detail::write_order(*layer_, packed, context.device());
    detail::repack_stored(layer_->source, to, context);
  } else {
    TensorArg from = layer_->source.scales;
    std::ranges::copy(scales.tensor.sizes, from.sizes);
    detail::pack({.values = from}, scales.tensor, context);
  }
  context.finish();
}

}  // namespace kernlet::gemm
