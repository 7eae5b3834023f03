#include "gemm/plan/planner.h"

#include <algorithm>

#include "base/text.h"
#include "gemm/ampere/plans.h"
#include "gemm/cutlass/plans.h"
#include "gemm/hopper/plans.h"
#include "gemm/plan/mainloops.h"
#include "kernlet/base/error.h"

namespace kernlet::detail {
namespace {

using gemm::Engine;

bool suits_hopper(const GemmProblem& problem, const GpuInfo& gpu) {
  return gpu.capability == 90 && problem.wide_dtype() != DType::Float32;
}

LayoutDemands demands_of(KernelFamily family, const GemmProblem& problem, const GpuInfo& gpu) {
  if (family == KernelFamily::Portable) return {.reads_scales = !problem.has_packed_matrix()};
  if (family == KernelFamily::CutlassSimt) return {.alignment = 4};
  const bool has_fp8 = family != KernelFamily::CutlassSm80 && gpu.capability >= 89;
  const bool reads_scales = is_native(family) && can_read_scales(problem) &&
                            (has_fp8 || problem.a().dtype() == DType::Int8);
  const bool decodes = is_native(family) && can_decode(problem);
  const bool dequantizes = problem.is_quantized() && !reads_scales;
  const auto item = size_of(dequantizes ? problem.wide_dtype() : problem.a().dtype());
  // Only the 16-bit instructions can transpose, which groups along K need.
  const bool groups_depth = problem.grouping == Grouping::kDepth;
  return {.alignment = 16,
          .k_major_only = decodes || (item != 2 && !groups_depth),
          .widen = item == 1 && !problem.is_quantized() && (!has_fp8 || groups_depth),
          .reads_scales = reads_scales,
          .decodes = decodes,
          .needs_aligned_starts = true};
}

std::vector<GemmPlan> list_plans(const GemmProblem& problem, const gemm::Options& options,
                                 const GpuInfo& gpu, bool for_tuning) {
  const KernelFamily family = choose_family(problem, options, gpu);
  // This one reads scales, and is chosen only for layouts that it takes.
  if (family == KernelFamily::CutlassSm100) return {{family, {{128, 128, 1}}}};
  const Repacking repacking = plan_repacking(problem, demands_of(family, problem, gpu));
  if (family == KernelFamily::Portable)
    return {{family,
             {{64, problem.is_compound() ? std::max(problem.column_unit(), 128) : 64, 2}},
             repacking}};

  const GemmProblem seen = repacked(problem, repacking);
  std::vector<GemmPlan> plans = family == KernelFamily::Hopper ? hopper_plans(seen, gpu, for_tuning)
                                : family == KernelFamily::Ampere ? ampere_plans(seen, gpu)
                                                                 : cutlass_plans(family, seen, gpu);
  for (GemmPlan& plan : plans) plan.repacking = repacking;
  return plans;
}

bool is_faster(const GemmPlan& a, const GemmPlan& b) {
  return std::tie(a.clocks, a.tiling) < std::tie(b.clocks, b.tiling);
}

}  // namespace

bool takes_tensor_cores(const GemmProblem& problem, const gemm::Options& options) {
  return problem.wide_dtype() != DType::Float32 || options.tf32;
}

void check_engine(std::string_view name, const GemmProblem& problem, const gemm::Options& options,
                  const GpuInfo& gpu) {
  const Engine engine = options.engine;
  if (engine == Engine::Hopper && !suits_hopper(problem, gpu)) {
    throw ArgumentValueError(cat(
        name,
        ": the hopper engine takes 16-bit and 8-bit inputs on a GPU of capability 9.0, and got ",
        name_of(problem.is_quantized() ? problem.wide_dtype() : problem.a().dtype()), " for ",
        gpu.arch, ". Pass engine=\"auto\"."));
  }
  if (engine == Engine::Ampere && !takes_tensor_cores(problem, options)) {
    throw ArgumentValueError(cat(name,
                                 ": the ampere engine would round float32 inputs to TF32. Pass "
                                 "tf32=True to allow that, or engine=\"auto\"."));
  }
  const bool is_cutlass =
      engine == Engine::Cutlass || engine == Engine::CutlassSm80 || engine == Engine::CutlassSm89;
  if (is_cutlass && problem.is_compound() && !problem.is_derived) {
    throw ArgumentValueError(cat(name, ": the CUTLASS engines do not take an epilogue with ",
                                 problem.compound_feature, ". Pass engine=\"auto\"."));
  }
  if (is_cutlass && problem.is_grouped()) {
    throw ArgumentValueError(
        cat(name, ": the CUTLASS engines do not take a Grouped. Pass ", "engine=\"auto\"."));
  }
  const int needed = engine == Engine::CutlassSm89 ? 89 : 80;
  if (engine != Engine::Auto && engine != Engine::Portable && gpu.capability < needed) {
    throw ArgumentValueError(cat(name, ": this engine needs a GPU of capability ", needed / 10, '.',
                                 needed % 10, " or later, and the target is ", gpu.arch,
                                 ". Pass engine=\"auto\" or \"portable\"."));
  }
}

KernelFamily choose_family(const GemmProblem& problem, const gemm::Options& options,
                           const GpuInfo& gpu) {
  const Engine engine = options.engine;
  if (engine == Engine::Portable || gpu.capability < 80 || problem.is_empty() || problem.k() == 0 ||
      problem.weights() == 0 || problem.a().size(kRow) == 0)
    return KernelFamily::Portable;
  if ((engine == Engine::Auto || engine == Engine::Hopper) && suits_hopper(problem, gpu) &&
      hopper_has_tile(problem))
    return KernelFamily::Hopper;
  const KernelFamily cutlass = cutlass_family(problem, options, gpu);
  // CUTLASS keeps the two instructions that only it has: Hopper's for TF32, and NVFP4's.
  const bool prefers_cutlass =
      cutlass == KernelFamily::CutlassSm100 || (gpu.capability == 90 && !problem.is_grouped());
  if ((engine == Engine::Ampere || (engine == Engine::Auto && !prefers_cutlass)) &&
      takes_tensor_cores(problem, options))
    return ampere_has_tile(problem) ? KernelFamily::Ampere : KernelFamily::Portable;
  return problem.is_compound() || problem.is_grouped() ? KernelFamily::Portable : cutlass;
}

std::vector<GemmPlan> rank_plans(const GemmProblem& problem, const gemm::Options& options,
                                 const GpuInfo& gpu) {
  std::vector<GemmPlan> plans = list_plans(problem, options, gpu, true);
  std::ranges::sort(plans, is_faster);
  return plans;
}

GemmPlan untuned_plan(const GemmProblem& problem, const gemm::Options& options,
                      const GpuInfo& gpu) {
  return std::ranges::min(list_plans(problem, options, gpu, false), is_faster);
}

std::optional<GemmPlan> plan_like(const Tiling& wanted, const GemmProblem& problem,
                                  const gemm::Options& options, const GpuInfo& gpu) {
  std::vector<GemmPlan> plans = list_plans(problem, options, gpu, true);
  std::erase_if(plans, [&](const GemmPlan& plan) {
    if (plan.tiling.tile != wanted.tile) return true;
    Tiling same = wanted;
    same.rows = plan.tiling.rows;
    same.split_k =
        parts_used(k_tiles_of(wanted.tile, repacked(problem, plan.repacking)), wanted.split_k);
    return plan.tiling != same;
  });
  if (plans.empty()) return std::nullopt;
  return std::ranges::min(plans, {}, [&](const GemmPlan& plan) {
    return std::abs(std::int64_t{plan.tiling.rows} - wanted.rows);
  });
}

}  // namespace kernlet::detail
