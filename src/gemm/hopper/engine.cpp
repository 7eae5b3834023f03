#include "gemm/hopper/engine.h"

#include "base/text.h"
#include "compile/type_names.h"
#include "gemm/hopper/tuned.h"
#include "launch/gpu_executable.h"

namespace kernlet::detail {
namespace {

constexpr std::size_t kMostPrepared = 4096;

std::string name_of(const Problem& problem, const HopperTile& tile) {
  return cat("kernlet::gemm::hopper::product<kernlet::gemm::hopper::Shape<",
             cpp_type(dtype_of(problem.a)), ", ", cpp_type(dtype_of(problem.b)), ", ",
             truth(problem.a_along_k), ", ", truth(problem.b_along_k), ", ", problem.weights, ", ",
             tile.m, ", ", tile.width, ", ", tile.groups, ", ", truth(tile.ping_pong), ", ",
             tile.blocks, ", ", truth(tile.swapped), ">, Fused>");
}

}  // namespace

HopperEngine::Key HopperEngine::key_of(const Problem& problem, const Site& site) {
  return {{problem.m(), problem.n(), problem.k(), problem.batch(), site.device.index()},
          {problem, {}}};
}

Demands HopperEngine::demands_of(const Problem& problem) {
  return {.alignment = 16, .only_along_k = size_of(dtype_of(problem.a)) == 1};
}

void HopperEngine::Prepared::bind(const Problem& problem, const Site& site) {
  if (!executable) executable = &static_cast<const GpuExecutable&>((*kernel)->on(site.device));
  layout.bind(problem);
  layout.config.stream = site.stream;
}

void HopperEngine::Prepared::launch(const Problem& problem, const Site& site) {
  bind(problem, site);
  FusedParameter fused(problem);
  if (layout.tile.swapped)
    for (TensorArg& tensor : std::span(fused.tensors, fused.count)) tensor = transposed(tensor);
  void* parameters[] = {&layout.call, &layout.inputs, fused.tensors};
  executable->prepare_and_launch(layout.config, {}, parameters);
}

HopperEngine::Prepared HopperEngine::prepare(const gemm::Epilogue& epilogue, const Problem& given,
                                             const HopperPlan& plan, const Site& site) {
  const HopperTile& tile = plan.tile;
  const Problem problem = oriented(tile, given);
  const VariantKey key(
      problem, {tile.m, tile.width, tile.groups, tile.ping_pong, tile.blocks, tile.swapped});
  return {{plan, problem, site.multiprocessors}, &kernels_.get(key, [&] {
            return Kernel("#include <kernlet/gemm/hopper/kernel.cuh>\n" +
                              epilogue_source(epilogue, problem),
                          name_of(problem, tile))
                .compile({}, "sm_90a");
          })};
}

HopperEngine::Prepared HopperEngine::find(const gemm::Epilogue& epilogue, const Problem& problem,
                                          const Site& site) {
  const Key key = key_of(problem, site);
  {
    const std::scoped_lock lock(mutex_);
    if (const auto found = prepared_.find(key); found != prepared_.end()) return found->second;
  }
  const std::vector<HopperPlan> plans = rank_plans(problem, epilogue.clocks_per_item());
  const std::optional<HopperPlan> tuned = find_tuned(epilogue, problem, plans);
  Prepared prepared =
      prepare(epilogue, problem, tuned ? *tuned : untuned_plan(problem, plans), site);
  // Each later call starts from a copy of this, and most need only change its addresses.
  if (site.launches()) prepared.bind(problem, site);
  const std::scoped_lock lock(mutex_);
  if (prepared_.size() >= kMostPrepared) prepared_.clear();
  return prepared_.try_emplace(key, prepared).first->second;
}

std::shared_ptr<const CompiledKernel> HopperEngine::run(const gemm::Epilogue& epilogue,
                                                        Problem& problem, const Site& site) {
  Packer packer(problem, demands_of(problem));
  packer.copy(site);
  std::shared_ptr<const CompiledKernel> kernel;
  for_each_part(problem, [&](const Problem& part) {
    Prepared prepared = find(epilogue, part, site);
    if (site.launches()) {
      prepared.launch(part, site);
    } else {
      kernel = *prepared.kernel;
    }
  });
  return kernel;
}

}  // namespace kernlet::detail
