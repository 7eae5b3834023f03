#include "gemm/cutlass/plans.h"

#include <algorithm>
#include <cctype>

#include "gemm/plan/cost_model.h"
#include "kernlet/launch/launch_config.h"

namespace kernlet::detail {
namespace {

// FP8 keeps two sets of accumulators, which leaves no registers for the last three.
constexpr Tiling kSm90Tilings[] = {
    {.tile = {64, 64, 2, true, 2}, .cluster_m = 2},
    {.tile = {64, 64, 2, true, 2}, .cluster_n = 2},
    {.tile = {64, 128, 2, true, 2}},
    {.tile = {128, 128, 2}, .cluster_m = 2},
    {.tile = {128, 128, 2, true}, .cluster_m = 2},
    {.tile = {128, 192, 2}, .cluster_m = 2},
    {.tile = {128, 256, 2}, .cluster_m = 2},
};
constexpr std::size_t kTilingsForFp8 = 4;

bool suits_sm100(const GemmProblem& problem, const GpuInfo& gpu) {
  const auto fits = [](const TensorArg& tensor) {
    return tensor.sizes[kRow] < 1 << 22 && tensor.sizes[kColumn] < 1 << 22 &&
           tensor.strides[kColumn] == 1 && alignment_of(tensor, kColumn) == 16;
  };
  const auto is_scaled = [&](const Matrix& matrix) {
    return matrix.scales && fits(matrix.values) &&
           reinterpret_cast<std::uintptr_t>(matrix.scales->data) % 16 == 0;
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
  if (problem.a().dtype() == DType::Float32 && !options.tf32) return KernelFamily::CutlassSimt;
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
  const std::size_t count = problem.item_bytes() == 1 ? kTilingsForFp8 : std::size(kSm90Tilings);
  for (const Tiling& tiling : std::span(kSm90Tilings).first(count)) {
    if (tiling.cluster_m > 1 && problem.m() <= tiling.rows) continue;
    plans.push_back(
        {.family = family, .tiling = tiling, .clocks = estimate_clocks(tiling, problem, gpu)});
  }
  return plans;
}

}  // namespace kernlet::detail
