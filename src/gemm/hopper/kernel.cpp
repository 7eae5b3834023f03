#include "gemm/hopper/kernel.h"

#include "base/text.h"
#include "compile/signature/type_names.h"
#include "gemm/epilogue_source.h"
#include "gemm/hopper/arguments.h"

namespace kernlet::detail {
namespace {

class HopperKernel final : public GemmKernel {
 public:
  using GemmKernel::GemmKernel;

  PreparedLaunch prepare(const GemmPlan& plan, const GemmProblem& example,
                         const LaunchContext& target) const override {
    const Tiling& tiling = plan.tiling;
    return
        [&executable = executable_on(target.device(), 3),
         prepared = HopperArguments(tiling, oriented(tiling.tile, example), target.gpu()),
         swapped = tiling.tile.swapped](const GemmProblem& problem, const LaunchContext& context) {
          HopperArguments arguments = prepared;
          arguments.set_addresses(problem, swapped);
          EpilogueParameter epilogue(problem, swapped);
          void* parameters[] = {&arguments.params, &arguments.inputs, epilogue.data()};
          context.launch(executable, arguments.config, parameters);
        };
  }
};

}  // namespace

std::unique_ptr<const GemmKernel> compile_hopper(const gemm::Epilogue& epilogue,
                                                 const KernelKey& key) {
  const TileConfig& tile = key.tile;
  const auto& matrices = key.types.matrices;
  const std::string name = cat("kernlet::gemm::hopper::kernel<kernlet::gemm::hopper::Config<",
                               cpp_type(matrices[0].dtype), ", ", cpp_type(matrices[1].dtype), ", ",
                               bool_text(matrices[0].k_major), ", ", bool_text(matrices[1].k_major),
                               ", ", matrices.size() - 1, ", ", tile.m, ", ", tile.n, ", ",
                               tile.warpgroups, ", ", bool_text(tile.ping_pong), ", ",
                               tile.k_blocks, ", ", bool_text(tile.swapped), ">, Fused>");
  const Kernel kernel(
      "#include <kernlet/gemm/hopper/kernel.cuh>\n" + epilogue_source(epilogue, key.types), name);
  return std::make_unique<HopperKernel>(kernel.compile({}, key.arch));
}

}  // namespace kernlet::detail
