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
      const TensorArg b = transposed(problem.b().values);
      const EpilogueParameter epilogue(problem);
      context.launch(kernel_, problem.batch() * cdiv(problem.m(), 64) * cdiv(problem.n(), 64), 256,
                     {Argument::by_value(problem.a().values), Argument::by_value(b),
                      Argument::bytes(epilogue.bytes())});
    };
  }

 private:
  Kernel kernel_;
};

}  // namespace

std::unique_ptr<const GemmKernel> compile_portable(const gemm::Epilogue& epilogue,
                                                   const KernelKey& key) {
  const std::string name = kernel_name(epilogue, "portable_64x64");
  return std::make_unique<PortableKernel>(
      Kernel(include_kernel("portable.cuh", name) + epilogue_source(epilogue, key.types),
             cat("kernlet::gemm::", name, '<', cpp_type(key.types.matrices[0].dtype), ", ",
                 cpp_type(key.types.matrices[1].dtype), ", Fused>")),
      key.arch);
}

}  // namespace kernlet::detail
