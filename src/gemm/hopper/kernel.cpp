#include "gemm/hopper/kernel.h"

#include "base/text.h"
#include "gemm/epilogue_source.h"
#include "gemm/fixup.h"
#include "gemm/hopper/arguments.h"
#include "gemm/problem_type.h"

namespace kernlet::detail {
namespace {

class HopperKernel final : public GemmKernel {
 public:
  using GemmKernel::GemmKernel;

  PreparedLaunch prepare(const GemmPlan& plan, const GemmProblem& example,
                         const Kernel* fixup_kernel, const LaunchContext& target) const override {
    const Tiling& tiling = plan.tiling;
    const HopperArguments prepared(tiling, oriented(tiling.tile, example), target.gpu());
    return
        [&executable = executable_on(target.device(), 4), prepared, swapped = tiling.tile.swapped,
         fixup = Fixup(fixup_kernel, tiling, prepared.params.schedule)](
            const GemmProblem& problem, const LaunchContext& context) {
          HopperArguments arguments = prepared;
          arguments.set_addresses(problem, swapped);
          const std::shared_ptr<void> partials = fixup.workspace(context);
          arguments.params.partials = partials.get();
          EpilogueParameter epilogue(problem, swapped);
          auto sources =
              problem.is_grouped() || problem.is_quantized() ? sources_of(problem) : AllSources{};
          void* parameters[] = {&arguments.params, &arguments.all, epilogue.data(), &sources};
          context.launch(executable, arguments.config, parameters, partials != nullptr);
          fixup.launch(partials.get(), problem, context);
        };
  }
};

}  // namespace

std::unique_ptr<const GemmKernel> compile_hopper(const gemm::Epilogue& epilogue,
                                                 const KernelKey& key) {
  const TileConfig& tile = key.tile;
  const std::string name = kernel_name(epilogue, "hopper_" + tile.name());
  const std::string instance = cat(
      "kernlet::gemm::hopper::", name, "<kernlet::gemm::hopper::Config<", problem_type(key.types),
      ", ", tile.m, ", ", tile.n, ", ", tile.warpgroups, ", ", bool_text(tile.ping_pong), ", ",
      tile.k_blocks, ", ", bool_text(tile.swapped), ">, Fused>");
  const Kernel kernel(
      include_kernel("hopper/kernel.cuh", name) + epilogue_source(epilogue, key.types), instance);
  return std::make_unique<HopperKernel>(kernel.compile({}, key.arch));
}

}  // namespace kernlet::detail
