#include "gemm/portable/engine.h"

#include <algorithm>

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
  // As the device's Epilogue holds them: the output, then at least one operand.
  TensorArg fused[1 + gemm::Epilogue::kMostOperands] = {problem.out};
  std::copy_n(problem.operands, problem.operand_count, fused + 1);
  const std::span used(fused, 1 + std::max<std::size_t>(problem.operand_count, 1));
  return site.run(kernel, problem.batch() * cdiv(problem.m(), 64) * cdiv(problem.n(), 64), 256,
                  {Argument::by_value(problem.a), Argument::by_value(problem.b),
                   Argument::bytes(std::as_bytes(used))});
}

}  // namespace kernlet::detail
