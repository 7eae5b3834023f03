#include "gemm/portable/engine.h"

#include "base/text.h"
#include "compile/type_names.h"

namespace kernlet::detail {

std::shared_ptr<const CompiledKernel> PortableEngine::run(const gemm::Epilogue& epilogue,
                                                          const Problem& problem,
                                                          const Site& site) {
  const Kernel& kernel = kernels_.get({problem, {}}, [&] {
    return Kernel("#include <kernlet/gemm/portable.cuh>\n" + epilogue_source(epilogue, problem),
                  cat("kernlet::gemm::portable<", cpp_type(dtype_of(problem.a)), ", ",
                      cpp_type(dtype_of(problem.b)), ", Fused>"));
  });
  const FusedParameter fused(problem);
  return site.run(kernel, problem.batch() * cdiv(problem.m(), 64) * cdiv(problem.n(), 64), 256,
                  {Argument::by_value(problem.a), Argument::by_value(problem.b),
                   Argument::bytes(fused.bytes())});
}

}  // namespace kernlet::detail
