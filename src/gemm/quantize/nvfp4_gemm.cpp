// nvfp4_matmul is an ordinary GEMM, whose matrices have scales and whose epilogue applies alpha.
#include "base/text.h"
#include "gemm/quantize/nvfp4.h"
#include "gemm/runner.h"
#include "kernlet/gemm/nvfp4.h"

namespace kernlet::detail {
namespace {

/// As (M or N, K / 2). `k_axis` is where the caller has K.
TensorArg to_values(const NamedArgument& named, int k_axis, std::string_view layout) {
  const ArrayView& array = named.array();
  if (array.rank() != 2 ||
      (array.dtype() != DType::Uint8 && array.dtype() != DType::Float4E2M1FNx2))
    named.refuse_type("a matrix of float4_e2m1fn_x2 or uint8", "gemm.quantize_nvfp4 gives one.");
  TensorArg tensor = to_tensor(named);
  if (!is_dense_along(tensor, k_axis))
    named.refuse_value(layout,
                       "Values are packed along K. Quantise weights as (N, K), and pass their .T.");
  tensor.dtype = static_cast<unsigned char>(DType::Float4E2M1FNx2);
  normalize_strides(tensor, k_axis);
  return k_axis == kColumn ? tensor : transposed(tensor);
}

GemmCall describe_nvfp4(const gemm::Epilogue& epilogue, Arguments inputs) {
  const std::string& name = epilogue.name();
  const NamedArgument first{name, "a", inputs[0]};
  const NamedArgument second{name, "b", inputs[1]};
  const NamedArgument alpha{name, "alpha", inputs[4]};
  const TensorArg a = to_values(first, kColumn, "a row-major matrix, (M, K / 2)");
  const TensorArg b = to_values(second, kRow, "a column-major matrix, (K / 2, N)");
  const std::int64_t k = 2 * a.sizes[kColumn];
  if (k % 16 != 0 || k >= 1 << 30)
    first.refuse_value("a multiple of 8 columns, under 2^29",
                       "Each scale covers 16 values, in 8 bytes.");
  if (b.sizes[kColumn] != a.sizes[kColumn])
    second.refuse_value(cat(counted(k / 2, "row"), ", as a has columns"),
                        "For weights stored as (N, K / 2), pass w.T.");
  if (alpha.argument.array() && alpha.argument.array()->count() != 1)
    alpha.refuse_value("a number, or an array of one", "Pass the product of the two factors.");
  return {epilogue, inputs, to_plain_nvfp4(a, {name, "a_scale", inputs[2]}),
          to_plain_nvfp4(b, {name, "b_scale", inputs[3]})};
}

std::array<Argument, 5> listed(const gemm::Nvfp4Inputs& inputs) {
  return {inputs.a, inputs.b, inputs.a_scale, inputs.b_scale, inputs.alpha};
}

}  // namespace

const gemm::Gemm& nvfp4_gemm() {
  static const auto& scaled = *new gemm::Gemm(gemm::Gemm::with_runner(std::make_shared<GemmRunner>(
      gemm::Epilogue("nvfp4_matmul", {"alpha"},
                     [](std::span<const gemm::Value> x) { return x[0] * x[1]; }),
      describe_nvfp4)));
  return scaled;
}

}  // namespace kernlet::detail

namespace kernlet::gemm {

void nvfp4_matmul(const Nvfp4Inputs& inputs, const Argument& out, const Options& options) {
  detail::nvfp4_gemm()(detail::listed(inputs), out, options);
}

Result nvfp4_result(const Nvfp4Inputs& inputs) {
  return detail::nvfp4_gemm().result(detail::listed(inputs));
}

std::shared_ptr<const CompiledKernel> compile_nvfp4(const Nvfp4Inputs& inputs, const Output& out,
                                                    const Options& options,
                                                    const std::string& arch) {
  return detail::nvfp4_gemm().compile(detail::listed(inputs), out, options, arch);
}

}  // namespace kernlet::gemm
