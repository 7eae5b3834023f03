#include "kernlet/gemm/checkpoint.h"

#include <algorithm>

#include "base/overlap.h"
#include "base/text.h"
#include "gemm/pack.h"
#include "gemm/quantize/checkpoint_config.h"
#include "gemm/quantize/formats.h"
#include "kernlet/base/error.h"

namespace kernlet::detail {
namespace {

using Tensors = gemm::CheckpointLayer::Tensors;

/// Either name means a factor: DeepSeek's is the inverse of the one that quantised.
constexpr std::string_view kScaleNames[] = {"weight_scale_inv", "weight_scale"};

/// Any other tensor could change what the values mean. Activations are quantised at each call, and
/// a symmetric scheme's zero points are never used.
void refuse_unknown_tensors(const Tensors& tensors, bool may_have_zero_points) {
  constexpr std::string_view kKnown[] = {"weight",       "weight_scale",    "weight_scale_inv",
                                         "bias",         "input_scale",     "input_zero_point",
                                         "output_scale", "activation_scale"};
  for (const auto& [name, tensor] : tensors) {
    if (std::ranges::count(kKnown, name) > 0) continue;
    if (name == "weight_zero_point" && !may_have_zero_points) continue;
    throw ArgumentValueError(cat(kLoadQuantized, ": the tensor '", name,
                                 "' is no part of an 8-bit layer that kernlet reads.\n",
                                 contains(name, ".")
                                     ? "Name each tensor by the part after its last dot."
                                     : "Pass the tensors of one such layer."));
  }
}

NamedArgument find_tensor(const Tensors& tensors, std::span<const std::string_view> names) {
  const auto is_present = [&](std::string_view name) { return tensors.contains(name); };
  const auto count = std::ranges::count_if(names, is_present);
  if (count != 1) {
    throw ArgumentValueError(
        cat(kLoadQuantized, ": the layer has ", count == 0 ? "no " : "both ",
            join(names, count == 0 ? " or " : " and "),
            ".\nPass the tensors of one layer that the config does not ignore."));
  }
  const std::string_view name = *std::ranges::find_if(names, is_present);
  return {kLoadQuantized, name, tensors.find(name)->second};
}

/// As CheckpointLayer keeps them, if the stored scales have the scheme's shape. Their last axes of
/// size 1 may be missing, and one scale alone may have any axes.
std::optional<std::array<long long, 3>> scale_strides(const StoredScheme& scheme,
                                                      const ArrayView& values,
                                                      const ArrayView& stored) {
  std::vector<std::int64_t> shape = scales_shape(scheme.format, values.shape());
  if (scheme.is_per_tensor) shape.end()[-2] = 1;
  if (stored.rank() > std::ssize(shape)) return std::nullopt;
  std::array<long long, 3> strides{};
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] != (axis < stored.rank() ? stored.shape()[axis] : 1)) return std::nullopt;
    if (shape[axis] != 1)
      strides[3 - shape.size() + axis] = stored.byte_strides()[axis] / stored.item_size();
  }
  return strides;
}

std::string scheme_text(const StoredScheme& scheme, const ArrayView& values) {
  if (scheme.is_per_tensor) return values.rank() == 2 ? "one item" : "one item for each matrix";
  return cat("the shape (", join(scales_shape(scheme.format, values.shape()), ", "), ") of ",
             name_of(scheme.format));
}

}  // namespace
}  // namespace kernlet::detail

namespace kernlet::gemm {

CheckpointLayer::CheckpointLayer(const Tensors& tensors, const Config& config) {
  using detail::cat;
  auto [schemes, unreadable] = detail::read_schemes(config);
  detail::refuse_unknown_tensors(tensors, !unreadable.empty());
  constexpr std::string_view kValueNames[] = {"weight"};
  const detail::NamedArgument weight = detail::find_tensor(tensors, kValueNames);
  const detail::NamedArgument scales = detail::find_tensor(tensors, detail::kScaleNames);
  const std::string remedy =
      cat("Pass the config that belongs to these tensors.",
          unreadable.empty() ? "" : cat(" For some of its layers, ", unreadable.front(), '.'));

  const ArrayView& values = weight.array();
  if (values.rank() != 2 && values.rank() != 3)
    weight.refuse_value("the shape (N, K), or (G, N, K)", "Pass one layer, or stack its experts.");
  const DType first = value_dtype(schemes.front().format);
  std::erase_if(schemes, [&](const auto& x) { return value_dtype(x.format) != values.dtype(); });
  if (schemes.empty()) weight.refuse_type(cat(name_of(first), ", as the config says"), remedy);

  const ArrayView& stored = scales.array();
  constexpr DType kScaleTypes[] = {DType::Float32, DType::BFloat16, DType::Float16,
                                   DType::Float8E8M0FNU};
  if (std::ranges::count(kScaleTypes, stored.dtype()) == 0)
    scales.refuse_type("float32, bfloat16, float16 or float8_e8m0fnu", "Convert it to float32.");
  detail::to_tensor(scales);  // It checks the alignment.
  for (const detail::StoredScheme& scheme : schemes) {
    if (const auto strides = detail::scale_strides(scheme, values, stored)) {
      format_ = scheme.format;
      values_ = weight.argument;
      stored_scales_ = scales.argument;
      strides_ = *strides;
      return;
    }
  }
  scales.refuse_value(cat(detail::scheme_text(schemes.front(), values), ", for a weight of shape ",
                          values.shape_text()),
                      remedy);
}

void CheckpointLayer::convert_scales(const Argument& out, std::optional<Stream> stream) const {
  const detail::NamedArgument named{detail::kLoadQuantized, "out", out};
  const ArrayView& array = named.array();
  const ArrayView& stored = *stored_scales_.array();
  const std::vector<std::int64_t> shape = scales_shape(format_, values_.array()->shape());
  if (array.dtype() != DType::Float32 || !std::ranges::equal(array.shape(), shape) ||
      array.read_only() || !array.contiguous() || detail::may_overlap(array, stored)) {
    named.refuse_value(
        detail::cat("a new float32 array of shape (", detail::join(shape, ", "), ')'),
        "gemm::scales_shape gives that shape.");
  }
  TensorArg to = detail::to_tensor(named);
  if (array.rank() == 3) detail::take_batch_axis(to, array);
  TensorArg from = to;
  from.data = stored.data();
  from.dtype = static_cast<unsigned char>(stored.dtype());
  std::ranges::copy(strides_, from.strides);
  const std::array all = {values_, stored_scales_, out};
  const detail::LaunchContext context(detail::kLoadQuantized, all, stream);
  detail::pack({.values = from}, to, context);
  context.finish();
}

}  // namespace kernlet::gemm
