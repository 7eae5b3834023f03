#include "gemm/nvfp4/format.h"

#include "base/text.h"
#include "compile/type_names.h"
#include "gemm/recording.h"
#include "gemm/site.h"
#include "gemm/variants.h"
#include "kernlet/gemm/nvfp4.h"

namespace kernlet::detail {

const Kernel& nvfp4_kernel(const std::string& name) {
  static auto& kernels = *new MadeOnce<std::string, Kernel>;
  return kernels.get(
      name, [&] { return Kernel("#include <kernlet/gemm/nvfp4.cuh>", "kernlet::gemm::" + name); });
}

std::array<std::int64_t, 2> scales_shape(std::int64_t rows, std::int64_t k) {
  return {cdiv(rows, 128) * 128, cdiv(k, 64) * 4};
}

TensorArg to_bytes(const Subject& subject, DType dtype, const std::array<std::int64_t, 2>& shape) {
  const ArrayView& array = subject.array();
  constexpr std::string_view kRemedy = "gemm.quantize_nvfp4 gives such an array.";
  if (array.dtype() != DType::Uint8 && array.dtype() != dtype)
    subject.refuse_type(cat(name_of(dtype), " or uint8"), kRemedy);
  if (!array.contiguous() || array.count() != shape[0] * shape[1])
    subject.refuse_value(cat("a contiguous array of ", shape[0], " x ", shape[1], " items"),
                         kRemedy);
  return {array.data(), {1, 1, array.count()}, {0, 0, 1}, 1, static_cast<unsigned char>(dtype), 0};
}

}  // namespace kernlet::detail

namespace kernlet::gemm {

using namespace detail;

namespace {

constexpr std::string_view kQuantize = "quantize_nvfp4";

TensorArg to_source(const Argument& x) {
  const Subject subject{kQuantize, "x", x};
  if (subject.array().rank() != 2 || !is_real_float(subject.array().dtype()))
    subject.refuse_type("a matrix of floats, (rows, K)", "Reshape or convert it.");
  if (subject.array().shape()[1] % 16 != 0)
    subject.refuse_value("a multiple of 16 columns", "Pad it with zeros.");
  return to_tensor(subject);
}

}  // namespace

Nvfp4Shapes nvfp4_shapes(const Argument& x) {
  const TensorArg source = to_source(x);
  return {{source.sizes[kRow], source.sizes[kColumn] / 2},
          scales_shape(source.sizes[kRow], source.sizes[kColumn])};
}

void quantize_nvfp4(const Argument& x, const Argument& values, const Argument& scales,
                    const Argument& factor, std::optional<Stream> stream) {
  const std::array all = {x, values, scales, factor};
  if (Tracer* tracer = TracingScope::current()) {
    record_call(*tracer, kQuantize, all, {1, 2, 3}, {.stream = stream},
                [](Arguments y, const Options& now) {
                  quantize_nvfp4(y[0], y[1], y[2], y[3], now.stream);
                });
    return;
  }
  const TensorArg source = to_source(x);
  const Nvfp4Shapes shapes = nvfp4_shapes(x);
  const Subject outputs[] = {
      {kQuantize, "values", values}, {kQuantize, "scales", scales}, {kQuantize, "factor", factor}};
  const Pointer to_values(to_bytes(outputs[0], DType::Float4E2M1FNx2, shapes.values).data);
  const Pointer to_scales(to_bytes(outputs[1], DType::Float8E4M3FN, shapes.scales).data);
  if (outputs[2].array().dtype() != DType::Float32 || outputs[2].array().count() != 1)
    outputs[2].refuse_type("one float32", "Pass an array of that.");
  const Pointer to_factor(outputs[2].array().data());
  for (const Subject& output : outputs) {
    if (output.array().read_only()) output.refuse_value("a writable array", "Pass a new one.");
  }

  const OpenSite open(kQuantize, all, stream);
  const std::string type = cat('<', cpp_type(dtype_of(source)), '>');
  const std::int64_t blocks = cdiv(shapes.scales[0] * shapes.scales[1], 256);
  open.site().run(nvfp4_kernel("clear_factor"), 1, 1, {to_factor});
  open.site().run(nvfp4_kernel("find_factor" + type), std::min<std::int64_t>(blocks, 512), 256,
                  {Argument::by_value(source), to_factor});
  open.site().run(nvfp4_kernel("quantize_nvfp4" + type), blocks, 256,
                  {Argument::by_value(source), to_factor, to_values, to_scales});
  open.finish();
}

}  // namespace kernlet::gemm
