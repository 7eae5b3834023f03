#include "gemm/portable/kernel.h"

#include "base/text.h"
#include "compile/signature/type_names.h"
#include "gemm/epilogue_source.h"

namespace kernlet::detail {
namespace {

class PortableKernel final : public GemmKernel {
 public:
  PortableKernel(Kernel kernel, const std::string& arch)
      : GemmKernel(kernel.compile({}, arch)), kernel_(std::move(kernel)) {}

  PreparedLaunch prepare(const GemmPlan&, const GemmProblem&, const Kernel*,
                         const LaunchContext&) const override {
    return [this](const GemmProblem& problem, const LaunchContext& context) {
      const KernletMatrix a = to_kernel_matrix(problem.a());
      const KernletMatrix b = to_kernel_matrix(problem.b());
      const EpilogueParameter epilogue(problem);
      context.launch(kernel_, problem.batch() * most_row_tiles(problem, 64) * cdiv(problem.n(), 64),
                     256,
                     {Argument::by_value(a), Argument::by_value(b),
                      Argument::by_value(problem.groups), Argument::bytes(epilogue.bytes())});
    };
  }

 private:
  Kernel kernel_;
};

/// A compound epilogue, once other kernels have stored its accumulators.
class PointwiseKernel final : public GemmKernel {
 public:
  PointwiseKernel(Kernel kernel, const std::string& arch)
      : GemmKernel(kernel.compile({}, arch)), kernel_(std::move(kernel)) {}

  PreparedLaunch prepare(const GemmPlan& plan, const GemmProblem&, const Kernel*,
                         const LaunchContext&) const override {
    return
        [this, tile = plan.tiling.tile](const GemmProblem& problem, const LaunchContext& context) {
          if (problem.is_empty()) return;
          const Dim3 grid(cdiv(problem.n(), tile.n) * most_row_tiles(problem, tile.m), 1,
                          problem.batch());
          const EpilogueParameter epilogue(problem);
          context.launch(kernel_, {.grid = grid, .block = 128},
                         {Argument::bytes(epilogue.bytes()), Argument::by_value(problem.groups)});
        };
  }

 private:
  Kernel kernel_;
};

}  // namespace

std::unique_ptr<const GemmKernel> compile_portable(const gemm::Epilogue& epilogue,
                                                   const KernelKey& key) {
  if (key.types.is_compound) {
    const std::string name = kernel_name(epilogue, "pointwise_" + key.tile.name());
    return std::make_unique<PointwiseKernel>(
        Kernel(include_kernel("pointwise.cuh", name) + epilogue_source(epilogue, key.types),
               cat("kernlet::gemm::", name, "<Fused, ", key.tile.n, ", ",
                   bool_text(key.types.grouping == Grouping::kRows), '>')),
        key.arch);
  }
  const std::string name = kernel_name(epilogue, "portable_64x64");
  const auto& matrices = key.types.matrices;
  const bool is_scaled = matrices[0].log_rows >= 0 || matrices[1].log_rows >= 0;
  return std::make_unique<PortableKernel>(
      Kernel(include_kernel("portable.cuh", name) + epilogue_source(epilogue, key.types),
             cat("kernlet::gemm::", name, '<', cpp_type(matrices[0].dtype), ", ",
                 cpp_type(matrices[1].dtype), ", ", grouping_text(key.types.grouping), ", ",
                 bool_text(is_scaled), ", Fused>")),
      key.arch);
}

}  // namespace kernlet::detail
