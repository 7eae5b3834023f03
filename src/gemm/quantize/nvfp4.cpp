#include "gemm/quantize/nvfp4.h"

#include "base/text.h"
#include "gemm/helper_kernel.h"
#include "gemm/packed/conversions.h"
#include "kernlet/gemm/nvfp4.h"
#include "launch/call_tracer.h"

namespace kernlet::detail {

namespace {

/// The padded rows and columns of the scales of `rows` by `k` values.
std::array<std::int64_t, 2> scales_shape(std::int64_t rows, std::int64_t k) {
  return {cdiv(rows, 128) * 128, cdiv(k, 64) * 4};
}

/// Checks an array of bytes, or of `dtype`, that is contiguous and holds exactly `shape`'s count.
TensorArg to_bytes(const NamedArgument& named, DType dtype,
                   const std::array<std::int64_t, 2>& shape) {
  const ArrayView& array = named.array();
  constexpr std::string_view kRemedy = "gemm.quantize_nvfp4 gives such an array.";
  if (array.dtype() != DType::Uint8 && array.dtype() != dtype)
    named.refuse_type(cat(name_of(dtype), " or uint8"), kRemedy);
  if (!array.contiguous() || array.count() != shape[0] * shape[1])
    named.refuse_value(cat("a contiguous array of ", shape[0], " x ", shape[1], " items"), kRemedy);
  return {array.data(),
          {1, shape[0], shape[1]},
          {0, shape[1], 1},
          static_cast<unsigned char>(dtype),
          0};
}

constexpr std::string_view kQuantize = "quantize_nvfp4";

TensorArg to_source(const Argument& x) {
  const NamedArgument named{kQuantize, "x", x};
  if (named.array().rank() != 2 || !is_real_float(named.array().dtype()))
    named.refuse_type("a matrix of floats, (rows, K)", "Reshape or convert it.");
  if (named.array().shape()[1] % 16 != 0)
    named.refuse_value("a multiple of 16 columns", "Pad it with zeros.");
  if (named.array().shape()[1] >= 1 << 30)
    named.refuse_value("fewer than 2^30 columns", "Split the matrix.");
  return to_tensor(named);
}

/// `all` is the matrix, and then the three outputs.
void quantize(Arguments all, std::optional<Stream> stream, LaunchRecorder* recorder) {
  const TensorArg source = to_source(all[0]);
  const gemm::Nvfp4Shapes shapes = gemm::nvfp4_shapes(all[0]);
  const NamedArgument outputs[] = {
      {kQuantize, "values", all[1]}, {kQuantize, "scales", all[2]}, {kQuantize, "factor", all[3]}};
  const KernletPackedMatrix to = to_packed_matrix(
      to_plain_nvfp4(to_bytes(outputs[0], DType::Float4E2M1FNx2, shapes.values), outputs[1]));
  if (outputs[2].array().dtype() != DType::Float32 || outputs[2].array().count() != 1)
    outputs[2].refuse_type("one float32", "Pass an array of that.");
  void* factor = outputs[2].array().data();
  for (const NamedArgument& output : outputs) {
    if (output.array().read_only()) output.refuse_value("a writable array", "Pass a new one.");
  }

  const LaunchContext context(kQuantize, all, stream, recorder);
  context.launch(helper_kernel("nvfp4.cuh", "clear_factor"), 1, 1, {Pointer(factor)});
  find_factors(source, factor, 0, context);
  context.launch(
      helper_kernel("nvfp4.cuh", cat("quantize_nvfp4<", item_type(dtype_of(source)), '>')),
      cdiv(shapes.scales[0] * shapes.scales[1], 256), 256,
      {Argument::by_value(source), Pointer(factor), Argument::by_value(to)});
  context.finish();
}

}  // namespace

Matrix to_plain_nvfp4(const TensorArg& values, const NamedArgument& scales) {
  const std::int64_t k = 2 * values.sizes[kColumn];
  gemm::Encoding encoding = gemm::Encoding::for_quantizing(gemm::Format::NvFp4, 0);
  encoding.columns = static_cast<std::int32_t>(k);
  const TensorArg tensor =
      to_bytes(scales, DType::Float8E4M3FN, scales_shape(values.sizes[kRow], k));
  return {values, true, Scales{tensor, 0, log_stored_group(encoding)}, {}, encoding};
}

}  // namespace kernlet::detail

namespace kernlet::gemm {

Nvfp4Shapes nvfp4_shapes(const Argument& x) {
  const TensorArg source = detail::to_source(x);
  const std::int64_t rows = source.sizes[detail::kRow];
  const std::int64_t k = source.sizes[detail::kColumn];
  return {{rows, k / 2}, detail::scales_shape(rows, k)};
}

void quantize_nvfp4(const Argument& x, const Argument& values, const Argument& scales,
                    const Argument& factor, std::optional<Stream> stream) {
  const std::array all = {x, values, scales, factor};
  detail::CallTracer* tracer = detail::TracingScope::current();
  if (!tracer) {
    detail::quantize(all, stream, nullptr);
    return;
  }
  tracer->trace(detail::kQuantize, {.stream = stream}, all,
                [](const LaunchConfig& where, Arguments now, detail::LaunchRecorder* recorder) {
                  static constexpr std::uint32_t kOutputs[] = {1, 2, 3};
                  detail::quantize(now, where.stream, recorder);
                  return detail::WrittenArguments(kOutputs);
                });
}

}  // namespace kernlet::gemm
