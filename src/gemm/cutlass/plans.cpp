#include "gemm/cutlass/plans.h"

#include <algorithm>
#include <cctype>

#include "gemm/plan/cost_model.h"
#include "gemm/plan/fitted_constants.h"
#include "kernlet/launch/launch_config.h"

namespace kernlet::detail {
namespace {

constexpr Tiling kSm90Tilings[] = {
    {.tile = {64, 32, 2, true, 2, true}},
    {.tile = {64, 32, 2, true, 2}},
    {.tile = {64, 64, 2, true, 2}},
    {.tile = {64, 128, 2, true, 2}},
    {.tile = {128, 128, 2}},
    {.tile = {128, 128, 2, true}, .cluster_m = 2},
    {.tile = {128, 192, 2}},
    {.tile = {128, 256, 2}},
    {.tile = {128, 256, 2}, .cluster_m = 2},
};

bool suits_sm90(const Tiling& tiling, const GemmProblem& problem) {
  const TileConfig& tile = tiling.tile;
  // FP8 keeps two sets of accumulators, which leaves no registers for the largest tiles.
  const int per_warpgroup = tile.m * tile.n / (tile.ping_pong ? 1 : 2);
  if (problem.item_bytes() == 1 && per_warpgroup > 64 * 128) return false;
  if (tile.swapped) return problem.a().k_major && problem.m() <= tile.n;
  return tiling.cluster_m == 1 || problem.m() > tiling.rows;
}

/// About as many as CUTLASS chooses.
int sm90_stages(const TileConfig& tile, const GpuInfo& gpu) {
  constexpr int kEpilogueBytes = 18 * 1024;
  return (gpu.shared_bytes - kEpilogueBytes) / ((tile.m + tile.n) * tile.k_blocks * kKBlockBytes);
}

bool suits_sm100(const GemmProblem& problem, const GpuInfo& gpu) {
  const auto fits = [](const TensorArg& tensor) {
    return tensor.sizes[kRow] < 1 << 22 && tensor.sizes[kColumn] < 1 << 22 &&
           tensor.strides[kColumn] == 1 && alignment_of(tensor, kColumn) == 16;
  };
  const auto is_scaled = [&](const Matrix& matrix) {
    return matrix.scales && matrix.is_plain_nvfp4() && fits(matrix.values) &&
           reinterpret_cast<std::uintptr_t>(matrix.scales->tensor.data) % 16 == 0;
  };
  // For any other target CUTLASS compiles its block-scaled instructions as traps.
  if ((gpu.capability != 100 && gpu.capability != 103) || std::isdigit(gpu.arch.back()) ||
      !std::ranges::all_of(problem.matrices, is_scaled) || !fits(problem.out()))
    return false;
  const EpilogueOperand& alpha = problem.operands[0];
  return alpha.role == Role::Number || dtype_of(alpha.tensor) == DType::Float32;
}

}  // namespace

KernelFamily cutlass_family(const GemmProblem& problem, const gemm::Options& options,
                            const GpuInfo& gpu) {
  if (problem.wide_dtype() == DType::Float32 && !options.tf32) return KernelFamily::CutlassSimt;
  if (options.engine == gemm::Engine::CutlassSm80 || gpu.capability < 89)
    return KernelFamily::CutlassSm80;
  if (options.engine == gemm::Engine::CutlassSm89) return KernelFamily::CutlassSm89;
  if (gpu.capability == 90) return KernelFamily::CutlassSm90;
  return suits_sm100(problem, gpu) ? KernelFamily::CutlassSm100 : KernelFamily::CutlassSm89;
}

std::vector<GemmPlan> cutlass_plans(KernelFamily family, const GemmProblem& problem,
                                    const GpuInfo& gpu) {
  if (family != KernelFamily::CutlassSm90) {
    const bool fills_the_gpu =
        problem.batch() * cdiv(problem.m(), 128) * cdiv(problem.n(), 128) >= 64 &&
        problem.m() > 64 && problem.n() > 64;
    return {{.family = family, .tiling = {{64, 64, 1}}, .clocks = 1},
            {.family = family, .tiling = {{128, 128, 1}}, .clocks = fills_the_gpu ? 0.0 : 2.0}};
  }
  std::vector<GemmPlan> plans;
  for (const Tiling& whole : kSm90Tilings) {
    if (!suits_sm90(whole, problem)) continue;
    const GemmProblem seen = oriented(whole.tile, problem);
    std::vector<Tiling> tilings;
    // CUTLASS takes slices as a batch, so they are of all the tiles or of none.
    if (whole.cluster() == 1 && problem.batch() == 1 && TileCounts(whole, seen, gpu).waves == 1)
      tilings = slicings(whole, seen, gpu);
    tilings.push_back(whole);
    for (const Tiling& tiling : tilings) {
      GemmPlan& plan = plans.emplace_back(family, tiling);
      plan.stages = sm90_stages(whole.tile, gpu);
      plan.clocks = estimate_clocks(plan, seen, gpu, kCutlassCosts);
    }
  }
  return plans;
}

}  // namespace kernlet::detail
