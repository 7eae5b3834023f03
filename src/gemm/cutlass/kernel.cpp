#include "gemm/cutlass/kernel.h"

#include "base/text.h"
#include "compile/signature/type_names.h"
#include "gemm/cutlass/library.h"
#include "gemm/epilogue_source.h"
#include "gemm/fixup.h"
#include "gemm/plan/schedule.h"
#include "kernlet/base/error.h"

namespace kernlet::detail {
namespace {

std::string_view cutlass_type(DType dtype) {
  switch (dtype) {
    case DType::Float16:
      return "cutlass::half_t";
    case DType::BFloat16:
      return "cutlass::bfloat16_t";
    case DType::Float8E4M3FN:
      return "cutlass::float_e4m3_t";
    case DType::Float8E5M2:
      return "cutlass::float_e5m2_t";
    default:
      return "float";
  }
}

/// One include, the epilogue and one type.
std::string source_of(const gemm::Epilogue& epilogue, const KernelKey& key,
                      const std::string& symbol) {
  const std::string end = ">;\n\n" + include_kernel("cutlass/library.cuh", symbol);
  if (key.family == KernelFamily::CutlassSm100) {
    return cat("#include <kernlet/gemm/cutlass/sm100.cuh>\n\n",
               "using Gemm = kernlet::gemm::Sm100Nvfp4<", cutlass_type(key.types.outputs[0]), end);
  }
  const bool sm90 = key.family == KernelFamily::CutlassSm90;
  const auto& [a, b] = std::tie(key.types.matrices[0], key.types.matrices[1]);
  const TileConfig& tile = key.tile;
  return cat("#include <kernlet/gemm/cutlass/", sm90 ? "sm90" : "sm80", ".cuh>\n",
             epilogue_source(epilogue, key.types), "using Gemm = gemm::", sm90 ? "Sm90" : "Sm80",
             "<Fused, ", cutlass_type(a.dtype), ", ", cutlass_type(b.dtype), ", ",
             bool_text(a.k_major), ", ", bool_text(b.k_major), ", ", tile.m, ", ", tile.n, ", ",
             sm90 ? cat(tile.k_blocks * kKBlockBytes / size_of(a.dtype), ", ", key.cluster_m, ", ",
                        key.cluster_n, ", ", bool_text(tile.ping_pong))
                  : bool_text(key.family != KernelFamily::CutlassSimt),
             end);
}

std::string label_of(const gemm::Epilogue& epilogue, const KernelKey& key) {
  constexpr const char* kFamilies[] = {"simt", "sm80", "sm89", "sm90", "sm100"};
  const int family = static_cast<int>(key.family) - static_cast<int>(KernelFamily::CutlassSimt);
  const auto& matrices = key.types.matrices;
  const std::string inputs =
      cat(name_of(matrices[0].dtype), ", ", matrices[0].k_major ? "row" : "column", " by ",
          matrices[1].k_major ? "column" : "row", ", ");
  return cat(epilogue.name(), "<cutlass ", kFamilies[family], ' ', key.tile.m, 'x', key.tile.n,
             ", ", key.family == KernelFamily::CutlassSm100 ? "" : inputs, "to ",
             name_of(key.types.outputs[0]), '>');
}

/// What the kernel reads and writes, for CompiledKernel::signature().
Signature signature_of(const KernelKey& key) {
  Signature signature;
  const auto add = [&](std::string type) {
    signature.parameters.emplace_back().type = std::move(type);
  };
  const auto input = [](DType dtype) { return cat("const ", cpp_type(dtype), '*'); };
  const bool scaled = key.family == KernelFamily::CutlassSm100;
  for (const GemmTypes::OfMatrix& matrix : key.types.matrices) add(input(matrix.dtype));
  for (int i = 0; scaled && i < 2; ++i) add(input(DType::Float8E4M3FN));
  for (const auto& [dtype, role] : key.types.operands)
    add(scaled || role == Role::Number ? "float" : input(dtype));
  add(cat(cpp_type(key.types.outputs[0]), '*'));
  return signature;
}

/// The raster order, which needs no other kernel.
KernletGemmCall order_tiles(const GemmPlan& plan, const GemmProblem& problem) {
  const Tiling& tiling = plan.tiling;
  const std::int64_t tiles_m = cdiv(problem.m(), tiling.rows * tiling.cluster_m);
  const std::int64_t tiles_n = cdiv(problem.n(), tiling.columns * tiling.cluster_n);
  if (plan.family != KernelFamily::CutlassSm90)
    return {.strip = static_cast<int>(std::min<std::int64_t>(tiles_n, 8))};
  // CUTLASS would pad both counts to a multiple of the strip, and run the empty tiles.
  int strip = 1;
  while (strip * tiling.columns < 1024 && strip < 8 && (tiles_m | tiles_n) % (2 * strip) == 0)
    strip *= 2;
  return {.strip = strip, .along_m = problem.m() <= problem.n(), .k_slices = tiling.k_slices};
}

/// The partial sums of sliced tiles are stored column by column, which is one strip.
KernletTileSchedule order_partials(const Tiling& tiling, const GemmProblem& problem,
                                   const GpuInfo& gpu) {
  if (tiling.k_slices == 1) return {};
  const TileCounts counts(tiling, problem, gpu);
  return schedule_tiles(tiling, problem, counts, static_cast<int>(counts.along_m));
}

class CutlassKernel final : public GemmKernel {
 public:
  using GemmKernel::GemmKernel;

  PreparedLaunch prepare(const GemmPlan& plan, const GemmProblem& example,
                         const Kernel* fixup_kernel, const LaunchContext& target) const override {
    const Tiling& tiling = plan.tiling;
    const GemmProblem seen = oriented(tiling.tile, example);
    const Fixup fixup(fixup_kernel, tiling, order_partials(tiling, seen, target.gpu()));
    return [this, &entry = static_cast<const CutlassLibrary&>(compiled()->image()).entry(),
            &executable = executable_on(target.device(), 1), order = order_tiles(plan, seen), fixup,
            tile = tiling.tile](const GemmProblem& problem, const LaunchContext& context) {
      const std::shared_ptr<void> partials = fixup.workspace(context);
      KernletGemmCall call = order;
      call.partials = partials.get();
      launch(entry, executable, call, oriented(tile, problem), context);
      fixup.launch(partials.get(), problem, context);
    };
  }

 private:
  void launch(const KernletGemmEntry& entry, const GpuExecutable& executable, KernletGemmCall& call,
              const GemmProblem& problem, const LaunchContext& context) const {
    InlineVector<TensorArg, kMostMatrices + kMostOperands> operands;
    for (const Matrix& matrix : problem.matrices) {
      if (matrix.scales) operands.push_back(matrix.scales->tensor);
    }
    for (const EpilogueOperand& operand : problem.operands) operands.push_back(operand.tensor);
    call.a = problem.a().values;
    call.b = transposed(problem.b().values);
    call.out = problem.out();
    call.operands = operands.begin();
    call.multiprocessors = context.gpu().multiprocessors;
    call.stream = context.stream();

    KernletGemmLaunch shape;
    KernletGemmStatus status = entry.can_implement(&call);
    const std::shared_ptr<void> workspace =
        context.workspace(status == kKernletGemmOk ? entry.workspace_bytes(&call) : 0);
    call.workspace = workspace.get();
    if (status == kKernletGemmOk) status = entry.prepare(&call, &shape);
    if (status != kKernletGemmOk) {
      throw ArgumentValueError(
          cat(compiled()->name(), ": CUTLASS cannot ",
              status == kKernletGemmCannot ? "implement" : "describe", " a GEMM of ", problem.m(),
              " x ", problem.n(), " x ", problem.k(),
              " with these strides. Make the arrays contiguous, or pass engine=\"portable\"."));
    }
    LaunchConfig config{.grid = {shape.grid[0], shape.grid[1], shape.grid[2]},
                        .block = shape.threads,
                        .shared_bytes = shape.shared_bytes,
                        .programmatic = shape.programmatic != 0};
    const Dim3 cluster(shape.cluster[0], shape.cluster[1], shape.cluster[2]);
    if (cluster.count() > 1 || context.gpu().capability >= 100) config.cluster = cluster;
    void* parameters[] = {shape.parameter};
    context.launch(executable, config, parameters, call.partials != nullptr);
  }
};

}  // namespace

std::unique_ptr<const GemmKernel> compile_cutlass(const gemm::Epilogue& epilogue,
                                                  const KernelKey& key) {
  const std::string symbol = kernel_name(epilogue, "cutlass_" + key.tile.name());
  return std::make_unique<CutlassKernel>(CutlassLibrary::build(label_of(epilogue, key), symbol,
                                                               source_of(epilogue, key, symbol),
                                                               signature_of(key), key.arch));
}

}  // namespace kernlet::detail
