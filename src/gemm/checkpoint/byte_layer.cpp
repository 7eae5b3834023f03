// Reads a layer of 8-bit values.
#include "base/text.h"
#include "gemm/checkpoint/stored_layer.h"

namespace kernlet::detail {

StoredLayer read_byte_layer(const StoredScheme& scheme, LayerTensors& tensors,
                            bool may_have_zero_points) {
  const gemm::Encoding encoding(scheme.format);
  const NamedArgument weight = tensors.take({"weight"}, {encoding.values_dtype()});
  const ArrayView& values = weight.array();
  if (values.rank() != 2 && values.rank() != 3)
    weight.refuse_value("the shape (N, K), or (G, N, K)", "Pass one layer, or stack its experts.");
  // Either name means a factor: DeepSeek's is the inverse of the one that quantised.
  const NamedArgument scales =
      tensors.take({"weight_scale_inv", "weight_scale"},
                   {DType::Float32, DType::BFloat16, DType::Float16, DType::Float8E8M0FNU});
  // A symmetric scheme's are never used.
  if (!may_have_zero_points) tensors.ignore("weight_zero_point");

  // The last axes of size 1 may be missing.
  const ArrayView& stored = scales.array();
  std::vector<std::int64_t> shape = encoding.scales_shape(values.shape());
  if (scheme.is_per_tensor) shape.end()[-2] = 1;
  TensorArg tensor{.data = stored.data(), .dtype = static_cast<unsigned char>(stored.dtype())};
  bool fits = stored.rank() <= std::ssize(shape);
  for (int axis = 0; fits && axis < std::ssize(shape); ++axis) {
    fits = shape[axis] == (axis < stored.rank() ? stored.shape()[axis] : 1);
    if (fits && shape[axis] != 1)
      tensor.strides[3 - shape.size() + axis] = stored.byte_strides()[axis] / stored.item_size();
  }
  if (!fits) {
    const std::string expected = !scheme.is_per_tensor ? cat("the shape (", join(shape, ", "),
                                                             ") of ", name_of(scheme.format))
                                 : values.rank() == 2  ? "one item"
                                                       : "one item for each matrix";
    scales.refuse_value(cat(expected, ", for a weight of shape ", values.shape_text()),
                        tensors.remedy());
  }
  return {.encoding = encoding,
          .shape = {values.shape().begin(), values.shape().end()},
          .values_name = "weight",
          .tensors = {weight.argument, scales.argument},
          .source = {.scales = tensor}};
}

}  // namespace kernlet::detail
