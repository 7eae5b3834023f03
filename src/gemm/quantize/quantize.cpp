// Converts whole arrays to the quantised formats, and back.
#include <algorithm>

#include "base/overlap.h"
#include "base/text.h"
#include "gemm/helper_kernel.h"
#include "gemm/pack.h"
#include "gemm/packed/conversions.h"
#include "gemm/problem/leading_axes.h"
#include "gemm/problem/wrappers.h"
#include "gemm/quantize/formats.h"
#include "gemm/traced_call.h"

namespace kernlet::detail {
namespace {

void check_unquantized(const NamedArgument& named) {
  if (is_quantized(named.argument)) named.refuse_type("an array", "Dequantize it first.");
  const ArrayView& array = named.array();
  if (array.rank() < 2)
    named.refuse_type("a matrix or a batch of them", "Add an axis, as x[None] does.");
  if (!is_gemm_dtype(array.dtype()) || size_of(array.dtype()) == 1)
    named.refuse_type("float16, bfloat16 or float32", "Use one of those.");
  to_tensor(named);  // It checks the rank and the alignment.
}

/// Checks a call from its first argument to its second, of which `quantized` is one and `plain` the
/// other. It calls `launch(plain, matrix, context)` for each batch.
template <class Launch>
void convert_each(const NamedArgument& plain, const NamedArgument& quantized, Arguments both,
                  std::optional<Stream> stream, LaunchRecorder* recorder, const Launch& launch) {
  check_unquantized(plain);
  if (!is_quantized(quantized.argument))
    quantized.refuse_type("a Quantized", "gemm.quantize gives one.");
  const Unwrapped parts(quantized);
  const ArrayView& values = parts.values().array();
  const bool writes_plain = &plain.argument == &both[1];
  const NamedArgument out = writes_plain ? plain : parts.values();
  if (!std::ranges::equal(plain.array().shape(), values.shape()))
    out.refuse_value(cat("the shape of x, ", (writes_plain ? values : plain.array()).shape_text()),
                     "Pass such an array.");
  if (parts.is_transposed && !writes_plain)
    out.refuse_value("a Quantized that is not transposed", "Quantise the transpose of x instead.");
  const gemm::Encoding& encoding = parts.encoding;
  if (!writes_plain && encoding.is_packed() &&
      encoding != gemm::Encoding::for_quantizing(encoding.format, encoding.columns,
                                                 encoding.group > 0 ? encoding.group : -1))
    out.refuse_value("a Quantized that quantize has made",
                     "One from a checkpoint has other scales. Leave out `out`.");
  for_each_array(both.last(1), [&](std::size_t, const Argument& written) {
    if (written.array()->read_only() || overlaps_itself(*written.array()))
      out.refuse_value("writable memory whose items do not overlap", "Pass a new array.");
    for_each_array(both, [&](std::size_t, const Argument& other) {
      if (&other != &written && may_overlap(*written.array(), *other.array()))
        out.refuse_value("memory of its own", "Pass a new array.");
    });
  });

  GemmProblem problem;
  problem.matrices.push_back(parts.matrix(to_tensor(parts.values()), kColumn));
  problem.outputs.push_back({to_tensor(plain)});
  LeadingAxes leading;
  leading.broadcast(LeadingAxes::of(values, 2));
  for (const ArrayView* array : {&values, parts.scales_array(), &plain.array()})
    leading.add(array, 2);
  const LaunchContext context(plain.function, both, stream, recorder);
  leading.for_each_batch(problem, false, [&](const GemmProblem& batch) {
    launch(batch.out(), batch.a(), parts.format.value_or(gemm::Format{}), context);
  });
  context.finish();
}

void launch_quantize(const TensorArg& from, const Matrix& to, gemm::Format format,
                     const LaunchContext& context) {
  if (to.is_packed()) {
    quantize_packed(from, to, context);
    return;
  }
  const FormatInfo& info = info_of(format);
  TensorArg scales = to.scales.value_or(Scales{}).tensor;
  scales.sizes[kBatch] = from.sizes[kBatch];
  const std::int64_t blocks = scales.sizes[kBatch] * scales.sizes[kRow] * scales.sizes[kColumn];
  if (blocks == 0) return;
  const Kernel& kernel = helper_kernel(
      "quantize.cuh", cat("quantize<", item_type(dtype_of(from)), ", ", item_type(info.dtype), ", ",
                          1 << info.log_rows, ", ",
                          info.log_columns == kLogWholeAxis ? 0 : 1 << info.log_columns, '>'));
  context.launch(
      kernel, format == gemm::Format::Fp8Group ? cdiv(blocks, 16) : blocks, 256,
      {Argument::by_value(from), Argument::by_value(to.values), Argument::by_value(scales)});
}

void quantize_array(Arguments both, const gemm::Options& options, LaunchRecorder* recorder) {
  convert_each({"quantize", "x", both[0]}, {"quantize", "out", both[1]}, both, options.stream,
               recorder, launch_quantize);
}

void dequantize_array(Arguments both, const gemm::Options& options, LaunchRecorder* recorder) {
  convert_each(
      {"dequantize", "out", both[1]}, {"dequantize", "x", both[0]}, both, options.stream, recorder,
      [](const TensorArg& to, const Matrix& from, gemm::Format, const LaunchContext& context) {
        from.is_packed() ? unpack(from, to, false, context)
                         : pack(to_kernel_matrix(from), to, context);
      });
}

}  // namespace
}  // namespace kernlet::detail

namespace kernlet::gemm {

std::vector<std::int64_t> quantized_shape(const Argument& x) {
  detail::check_unquantized({"quantize", "x", x});
  return {x.array()->shape().begin(), x.array()->shape().end()};
}

void quantize(const Argument& x, const Argument& out, std::optional<Stream> stream) {
  detail::call_or_trace("quantize", std::array{x, out}, 1, {.stream = stream},
                        detail::quantize_array);
}

void dequantize(const Argument& x, const Argument& out, std::optional<Stream> stream) {
  detail::call_or_trace("dequantize", std::array{x, out}, 1, {.stream = stream},
                        detail::dequantize_array);
}

}  // namespace kernlet::gemm
