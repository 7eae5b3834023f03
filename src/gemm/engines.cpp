#include "gemm/engines.h"

#include "base/text.h"
#include "kernlet/base/error.h"

namespace kernlet::detail {

std::shared_ptr<const CompiledKernel> GemmEngines::run(Problem& problem,
                                                       const gemm::Options& options,
                                                       const Site& site) {
  using gemm::Engine;
  const int needed = options.engine == Engine::CutlassSm89 ? 89 : 80;
  if (options.engine != Engine::Auto && options.engine != Engine::Portable &&
      site.capability < needed) {
    throw ArgumentValueError(cat(epilogue.name(), ": this engine needs a GPU of capability ",
                                 needed / 10, '.', needed % 10, " or later, and the target is ",
                                 site.arch, ". Pass engine=\"auto\" or \"portable\"."));
  }
  if (is_empty(problem.out) && site.launches()) return nullptr;
  if (is_empty(problem.out) || problem.k() == 0 || options.engine == Engine::Portable ||
      site.capability < needed)
    return portable.run(epilogue, problem, site);
  fold_batch(problem);
  if (auto kernel = cutlass.run(epilogue, problem, options, site)) return kernel;
  return portable.run(epilogue, problem, site);
}

}  // namespace kernlet::detail
