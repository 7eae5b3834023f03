#include "gemm/engines.h"

#include "base/text.h"
#include "cuda/stream.h"
#include "kernlet/base/error.h"

namespace kernlet::detail {
namespace {

using gemm::Engine;

bool suits_hopper(const Problem& problem, const Site& site) {
  return site.capability == 90 && dtype_of(problem.a) != DType::Float32;
}

void check_engine(const std::string& name, Engine engine, const Problem& problem,
                  const Site& site) {
  if (engine == Engine::Hopper && !suits_hopper(problem, site)) {
    throw ArgumentValueError(
        cat(name,
            ": the hopper engine takes 16-bit and FP8 inputs on a GPU of capability 9.0, and got ",
            name_of(dtype_of(problem.a)), " for ", site.arch, ". Pass engine=\"auto\"."));
  }
  const int needed = engine == Engine::CutlassSm89 ? 89 : 80;
  if (engine != Engine::Auto && engine != Engine::Portable && site.capability < needed) {
    throw ArgumentValueError(cat(name, ": this engine needs a GPU of capability ", needed / 10, '.',
                                 needed % 10, " or later, and the target is ", site.arch,
                                 ". Pass engine=\"auto\" or \"portable\"."));
  }
}

}  // namespace

std::shared_ptr<const CompiledKernel> GemmEngines::run(Problem& problem,
                                                       const gemm::Options& options,
                                                       const Site& site) {
  const Engine engine = options.engine;
  check_engine(epilogue.name(), engine, problem, site);
  if (is_empty(problem.out) && site.launches()) return nullptr;
  const bool plain = is_empty(problem.out) || problem.k() == 0 || engine == Engine::Portable ||
                     site.capability < 80;
  if (!plain) fold_batch(problem);
  if (!plain && (engine == Engine::Auto || engine == Engine::Hopper) && suits_hopper(problem, site))
    return hopper.run(epilogue, problem, site);
  if (problem.weights == 2) return run_in_two(problem, options, site);
  if (auto kernel = plain ? nullptr : cutlass.run(epilogue, problem, options, site)) return kernel;
  return portable.run(epilogue, problem, site);
}

std::vector<gemm::Trial> GemmEngines::tune(Problem& problem, const gemm::Options& options,
                                           const Site& site) {
  if ((options.engine != Engine::Auto && options.engine != Engine::Hopper) ||
      !suits_hopper(problem, site)) {
    throw ArgumentValueError(cat(epilogue.name(),
                                 ": only the hopper engine can be tuned. It takes 16-bit and FP8 "
                                 "arrays on a GPU of capability 9.0. Call the product untuned."));
  }
  if (is_capturing(site.stream)) {
    throw ArgumentValueError(cat(
        epilogue.name(),
        ": tuning waits for the GPU, which a graph's capture cannot. Tune before the capture."));
  }
  if (is_empty(problem.out) || problem.k() == 0) return {};
  fold_batch(problem);
  return hopper.tune(epilogue, problem, site);
}

/// The second product is stored as float32, and becomes the epilogue's first operand.
std::shared_ptr<const CompiledKernel> GemmEngines::run_in_two(Problem problem,
                                                              const gemm::Options& options,
                                                              const Site& site) {
  static auto& matmul = *new GemmEngines({});
  Problem second = check_operands(matmul.epilogue, problem.a, problem.b2, {});
  assume_output(matmul.epilogue, second, DType::Float32);
  const std::int64_t bytes = 4 * second.batch() * second.m() * second.n();
  const std::shared_ptr<void> memory = site.scratch(bytes);
  second.out.data = memory.get();

  problem.weights = 1;
  const auto count = static_cast<std::ptrdiff_t>(problem.operand_count++);
  std::shift_right(problem.operands, problem.operands + count + 1, 1);
  std::shift_right(problem.roles, problem.roles + count + 1, 1);
  problem.operands[0] = second.out;
  problem.roles[0] = Role::PerItem;
  matmul.run(second, options, site);
  return run(problem, options, site);
}

}  // namespace kernlet::detail
