#include "gemm/quantize/nvfp4.h"

#include "base/once_map.h"
#include "base/text.h"
#include "compile/signature/type_names.h"
#include "kernlet/gemm/nvfp4.h"
#include "launch/call_tracer.h"

namespace kernlet::detail {

namespace {

/// A kernel of device/kernlet/gemm/nvfp4.cuh.
const Kernel& nvfp4_kernel(const std::string& name) {
  static auto& kernels = *new OnceMap<std::string, Kernel>;
  return kernels.get(
      name, [&] { return Kernel("#include <kernlet/gemm/nvfp4.cuh>", "kernlet::gemm::" + name); });
}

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
  return to_tensor(named);
}

/// `all` is the matrix, and then the three outputs.
void quantize(Arguments all, std::optional<Stream> stream, LaunchRecorder* recorder) {
  const TensorArg source = to_source(all[0]);
  const gemm::Nvfp4Shapes shapes = gemm::nvfp4_shapes(all[0]);
  const NamedArgument outputs[] = {
      {kQuantize, "values", all[1]}, {kQuantize, "scales", all[2]}, {kQuantize, "factor", all[3]}};
  const Pointer to_values(to_bytes(outputs[0], DType::Float4E2M1FNx2, shapes.values).data);
  const Pointer to_scales(to_bytes(outputs[1], DType::Float8E4M3FN, shapes.scales).data);
  if (outputs[2].array().dtype() != DType::Float32 || outputs[2].array().count() != 1)
    outputs[2].refuse_type("one float32", "Pass an array of that.");
  const Pointer to_factor(outputs[2].array().data());
  for (const NamedArgument& output : outputs) {
    if (output.array().read_only()) output.refuse_value("a writable array", "Pass a new one.");
  }

  const LaunchContext context(kQuantize, all, stream, recorder);
  const std::string type = cat('<', cpp_type(dtype_of(source)), '>');
  const std::int64_t blocks = cdiv(shapes.scales[0] * shapes.scales[1], 256);
  context.launch(nvfp4_kernel("clear_factor"), 1, 1, {to_factor});
  context.launch(nvfp4_kernel("find_factor" + type), std::min<std::int64_t>(blocks, 512), 256,
                 {Argument::by_value(source), to_factor});
  context.launch(nvfp4_kernel("quantize_nvfp4" + type), blocks, 256,
                 {Argument::by_value(source), to_factor, to_values, to_scales});
  context.finish();
}

}  // namespace

TensorArg to_nvfp4_scales(const NamedArgument& named, std::int64_t rows, std::int64_t k) {
  return to_bytes(named, DType::Float8E4M3FN, scales_shape(rows, k));
}

void dequantize_nvfp4(const TensorArg& values, const TensorArg& scales, const TensorArg& to,
                      const LaunchContext& context) {
  context.launch(nvfp4_kernel("expand_nvfp4"), cdiv(to.sizes[kRow] * to.sizes[kColumn] / 16, 256),
                 256, {Argument::by_value(values), Pointer(scales.data), Pointer(to.data)});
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
