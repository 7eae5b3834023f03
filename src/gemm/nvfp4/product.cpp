#include "base/text.h"
#include "gemm/engines.h"
#include "gemm/nvfp4/format.h"
#include "gemm/pack.h"
#include "gemm/recording.h"
#include "kernlet/gemm/nvfp4.h"

namespace kernlet::gemm {

using namespace detail;

namespace {

constexpr std::string_view kName = "nvfp4_matmul";

GemmEngines& scaled_product() {
  static auto& engines = *new GemmEngines(
      {std::string(kName), {"alpha"}, [](std::span<const Value> x) { return x[0] * x[1]; }});
  return engines;
}

/// Its A and B count bytes. The scales are A's and B's.
struct Nvfp4Problem {
  Problem product;
  std::array<TensorArg, 2> scales;
};

TensorArg to_values(const Subject& subject, int dense_axis, std::string_view layout) {
  const ArrayView& array = subject.array();
  if (array.rank() != 2 ||
      (array.dtype() != DType::Uint8 && array.dtype() != DType::Float4E2M1FNx2))
    subject.refuse_type("a matrix of float4_e2m1fn_x2 or uint8", "gemm.quantize_nvfp4 gives one.");
  TensorArg tensor = to_tensor(subject);
  if (!is_dense_along(tensor, dense_axis))
    subject.refuse_value(
        layout, "Values are packed along K. Quantise weights as (N, K), and pass their .T.");
  tensor.dtype = static_cast<unsigned char>(DType::Float4E2M1FNx2);
  return tensor;
}

Nvfp4Problem check(const Nvfp4Inputs& inputs) {
  const Subject first{kName, "a", inputs.a};
  const Subject second{kName, "b", inputs.b};
  const TensorArg a = to_values(first, kColumn, "a row-major matrix, (M, K / 2)");
  const TensorArg b = to_values(second, kRow, "a column-major matrix, (K / 2, N)");
  const std::int64_t k = 2 * a.sizes[kColumn];
  if (k % 16 != 0 || k >= 1 << 30)
    first.refuse_value("a multiple of 8 columns, under 2^29",
                       "Each scale covers 16 values, in 8 bytes.");
  if (b.sizes[kRow] != a.sizes[kColumn])
    second.refuse_value(cat(counted(k / 2, "row"), ", as a has columns"),
                        "For weights stored as (N, K / 2), pass w.T.");
  if (const ArrayView* alpha = inputs.alpha.array(); alpha && alpha->count() != 1)
    Subject{kName, "alpha", inputs.alpha}.refuse_value("a number, or an array of one",
                                                       "Pass the product of the two factors.");
  return {check_operands(scaled_product().epilogue, a, b, {&inputs.alpha, 1}),
          {to_bytes({kName, "a_scale", inputs.a_scale}, DType::Float8E4M3FN,
                    scales_shape(a.sizes[kRow], k)),
           to_bytes({kName, "b_scale", inputs.b_scale}, DType::Float8E4M3FN,
                    scales_shape(b.sizes[kColumn], k))}};
}

bool suits_sm100(const Nvfp4Problem& problem, const Options& options, const Site& site) {
  const Problem& product = problem.product;
  const auto fits = [](const TensorArg& tensor, int axis) {
    return !is_empty(tensor) && tensor.sizes[kRow] < 1 << 22 && tensor.sizes[kColumn] < 1 << 22 &&
           tensor.strides[axis] == 1 && is_aligned(tensor, axis, 16);
  };
  // For any other target CUTLASS compiles its block-scaled instructions as traps.
  return (site.capability == 100 || site.capability == 103) && !std::isdigit(site.arch.back()) &&
         (options.engine == Engine::Auto || options.engine == Engine::Cutlass) &&
         fits(product.a, kColumn) && fits(product.b, kRow) && fits(product.out, kColumn) &&
         is_aligned(problem.scales[0], kColumn, 16) && is_aligned(problem.scales[1], kColumn, 16) &&
         (product.roles[0] == Role::Number || dtype_of(product.operands[0]) == DType::Float32);
}

std::shared_ptr<const CompiledKernel> run_on_sm100(Nvfp4Problem problem, const Options& options,
                                                   const Site& site) {
  static auto& libraries = *new Libraries;
  Problem& product = problem.product;
  product.operand_count = 3;
  product.operands[2] = product.operands[0];
  product.roles[2] = Role::Number;
  for (int i = 0; i < 2; ++i) {
    product.operands[i] = problem.scales[i];
    product.roles[i] = Role::PerItem;
  }
  const DType out = dtype_of(product.out);
  const VariantKey key(product, {site.capability, site.arch.back()});
  auto library = libraries.get(key, options.engine, [&] {
    return LibraryKernel::build(
        cat(kName, "<cutlass sm100 128x128, to ", name_of(out), '>'),
        cat("#include <kernlet/gemm/cutlass/sm100.cuh>\n\nusing Gemm = kernlet::gemm::Sm100Nvfp4<",
            cutlass_type(out), ">;\n\n#include <kernlet/gemm/cutlass/library.cuh>\n"),
        product, site.arch);
  });
  KernletGemmCall call{
      .a = product.a, .b = product.b, .out = product.out, .operands = product.operands};
  if (library && site.launches()) library->launch(call, site);
  return library;
}

/// `values` is (rows, K / 2). It becomes (rows, K) in bfloat16, in the memory that this gives.
std::shared_ptr<void> expand(TensorArg& values, const TensorArg& scales, const Site& site) {
  const std::int64_t rows = values.sizes[kRow];
  const std::int64_t k = 2 * values.sizes[kColumn];
  std::shared_ptr<void> memory = site.scratch(2 * rows * k);
  site.run(nvfp4_kernel("expand_nvfp4"), cdiv(rows * k / 16, 256), 256,
           {Argument::by_value(values), Pointer(scales.data), Pointer(memory.get())});
  values = {
      memory.get(), {1, rows, k}, {0, k, 1}, 2, static_cast<unsigned char>(DType::BFloat16), 0};
  return memory;
}

std::shared_ptr<const CompiledKernel> run(Nvfp4Problem& problem, const Options& options,
                                          const Site& site) {
  if (suits_sm100(problem, options, site)) {
    if (auto kernel = run_on_sm100(problem, options, site)) return kernel;
  }
  Problem& product = problem.product;
  TensorArg b = transposed(product.b);
  const std::array memory = {expand(product.a, problem.scales[0], site),
                             expand(b, problem.scales[1], site)};
  product.b = transposed(b);
  return scaled_product().run(product, options, site);
}

}  // namespace

void nvfp4_matmul(const Nvfp4Inputs& inputs, const Argument& out, const Options& options) {
  const std::array all = {inputs.a, inputs.b, inputs.a_scale, inputs.b_scale, inputs.alpha, out};
  if (Tracer* tracer = TracingScope::current()) {
    record_call(*tracer, kName, all, {5}, options, [](Arguments x, const Options& now) {
      nvfp4_matmul({x[0], x[1], x[2], x[3], x[4]}, x[5], now);
    });
    return;
  }
  Nvfp4Problem problem = check(inputs);
  check_output(scaled_product().epilogue, problem.product, out);
  for (const TensorArg& scales : problem.scales) {
    if (may_overlap(problem.product.out, scales))
      Subject{kName, "out", out}.refuse_value("memory apart from that of the scales",
                                              "Pass another array.");
  }
  const OpenSite open(kName, all, options.stream);
  run(problem, options, open.site());
  open.finish();
}

Result nvfp4_result(const Nvfp4Inputs& inputs) { return result_of(check(inputs).product); }

std::shared_ptr<const CompiledKernel> compile_nvfp4(const Nvfp4Inputs& inputs, const Output& out,
                                                    const Options& options,
                                                    const std::string& arch) {
  Nvfp4Problem problem = check(inputs);
  assume_output(scaled_product().epilogue, problem.product, out);
  return run(problem, options, Site::for_compiling(kName, {&inputs.a, 1}, arch));
}

}  // namespace kernlet::gemm
