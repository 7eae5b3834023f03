#include "gemm/ampere/kernel.h"

#include "base/text.h"
#include "gemm/ampere/plans.h"
#include "gemm/epilogue_source.h"
#include "gemm/fixup.h"
#include "gemm/plan/schedule.h"
#include "gemm/plan/strips.h"
#include "gemm/problem_type.h"
#include "kernlet/gemm/ampere/abi.h"

namespace kernlet::detail {
namespace {

/// A block for each work item. For groups that is the most that there can be.
Dim3 ampere_grid(const TileCounts& counts, const KernletTileSchedule& schedule) {
  if (schedule.one_tile_per_block) return {1, counts.along_m, counts.along_n};
  const std::int64_t layers = cdiv(counts.work_items, 65535);
  return {1, cdiv(counts.work_items, layers), layers};
}

class AmpereKernel final : public GemmKernel {
 public:
  using GemmKernel::GemmKernel;

  PreparedLaunch prepare(const GemmPlan& plan, const GemmProblem& example,
                         const Kernel* fixup_kernel, const LaunchContext& target) const override {
    const Tiling& tiling = plan.tiling;
    const TileCounts counts(tiling, example, target.gpu());
    const KernletTileSchedule schedule =
        schedule_tiles(tiling, example, counts, default_strip_height(tiling, example, counts));
    const LaunchConfig config{
        .grid = ampere_grid(counts, schedule),
        .block = 128 * tiling.tile.warpgroups,
        .shared_bytes = plan.stages * ampere_stage_bytes(tiling.tile, example),
        .programmatic = target.gpu().capability >= 90};
    return [&executable = executable_on(target.device(), 3), config, schedule,
            fixup = Fixup(fixup_kernel, tiling, schedule)](const GemmProblem& problem,
                                                           const LaunchContext& context) {
      const std::shared_ptr<void> partials = fixup.workspace(context);
      KernletAmpereParams params{schedule, partials.get()};
      EpilogueParameter epilogue(problem);
      AllSources sources = sources_of(problem);
      void* parameters[] = {&params, epilogue.data(), &sources};
      context.launch(executable, config, parameters, partials != nullptr);
      fixup.launch(partials.get(), problem, context);
    };
  }
};

}  // namespace

std::unique_ptr<const GemmKernel> compile_ampere(const gemm::Epilogue& epilogue,
                                                 const KernelKey& key) {
  const TileConfig& tile = key.tile;
  const auto& matrices = key.types.matrices;
  const int columns = columns_of_warp(key.family, tile, static_cast<int>(matrices.size()) - 1,
                                      matrices[1].is_packed());
  const std::string name = kernel_name(epilogue, "ampere_" + tile.name());
  const std::string instance =
      cat("kernlet::gemm::ampere::", name, "<kernlet::gemm::ampere::Config<",
          problem_type(key.types), ", ", tile.m, ", ", tile.n, ", ", tile.warpgroups, ", ",
          tile.k_blocks, ", ", columns, ", ", key.stages, ">, Fused>");
  const Kernel kernel(
      include_kernel("ampere/kernel.cuh", name) + epilogue_source(epilogue, key.types), instance);
  return std::make_unique<AmpereKernel>(kernel.compile({}, key.arch));
}

}  // namespace kernlet::detail
