#include "gemm/hopper/kernel.h"

#include "base/text.h"
#include "compile/signature/type_names.h"
#include "gemm/epilogue_source.h"
#include "gemm/fixup.h"
#include "gemm/hopper/arguments.h"
#include "gemm/packed/layout.h"

namespace kernlet::detail {
namespace {

/// A kernel for a dense problem with no scales takes only the first byte.
KernletHopperSources<true, true> sources_of(const GemmProblem& problem) {
  KernletHopperSources<true, true> sources{{problem.groups}};
  if (problem.b().is_packed())
    std::ranges::transform(std::span(problem.matrices).subspan(1), sources.packed,
                           to_packed_matrix);
  if (problem.is_grouped() || problem.is_quantized())
    std::ranges::transform(problem.matrices, sources.matrices, to_kernel_matrix);
  return sources;
}

std::string scaling_text(const GemmTypes::OfMatrix& matrix) {
  return cat("kernlet::gemm::hopper::Scaling::", matrix.log_columns < 0 || matrix.is_packed()
                                                     ? "kNone"
                                                 : matrix.log_columns == kLogBlock ? "kPerKBlock"
                                                                                   : "kPerRow");
}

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
          auto sources = sources_of(problem);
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
  const auto& matrices = key.types.matrices;
  const std::string name = kernel_name(epilogue, "hopper_" + tile.name());
  const bool decodes = matrices[1].is_packed();
  const std::string instance =
      cat("kernlet::gemm::hopper::", name, "<kernlet::gemm::hopper::Config<",
          cpp_type(matrices[0].dtype), ", ",
          decodes ? packing_type(matrices[1]) : item_type(matrices[1].dtype), ", ",
          bool_text(matrices[0].k_major), ", ", bool_text(matrices[1].k_major), ", ",
          matrices.size() - 1, ", ", tile.m, ", ", tile.n, ", ", tile.warpgroups, ", ",
          bool_text(tile.ping_pong), ", ", tile.k_blocks, ", ", bool_text(tile.swapped), ", ",
          grouping_text(key.types.grouping), ", ", bool_text(matrices[0].is_gathered), ", ",
          scaling_text(matrices[0]), ", ", scaling_text(matrices[1]), ", ",
          decodes ? int{matrices[1].log_columns} : 0, ">, Fused>");
  const Kernel kernel(
      include_kernel("hopper/kernel.cuh", name) + epilogue_source(epilogue, key.types), instance);
  return std::make_unique<HopperKernel>(kernel.compile({}, key.arch));
}

}  // namespace kernlet::detail
