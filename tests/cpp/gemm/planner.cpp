// The planner needs no driver and no compiler, so these problems have no memory.
#include "gemm/plan/planner.h"

#include <set>

#include "cpp/support.h"
#include "gemm/ampere/plans.h"
#include "gemm/hopper/shared_memory.h"
#include "gemm/plan/strips.h"
#include "gemm/problem/describe.h"

namespace kernlet::test {
namespace {

using detail::GemmPlan;
using detail::GemmProblem;
using detail::GpuInfo;
using detail::KernelFamily;

/// x @ w.T, with both contiguous.
GemmProblem linear(std::int64_t m, std::int64_t n, std::int64_t k, DType dtype = DType::BFloat16) {
  const auto matrix = [&](std::int64_t rows) {
    return detail::Matrix{{nullptr, {1, rows, k}, {0, k, 1}, static_cast<unsigned char>(dtype), 0},
                          true};
  };
  const gemm::Epilogue plain;
  detail::GemmCall call(plain, {}, matrix(m), matrix(n));
  const gemm::Output out = DType::BFloat16;
  call.assume_outputs({&out, 1});
  return call.first_problem();
}

GemmPlan plan_for(const GemmProblem& problem, const std::string& arch, gemm::Options options = {}) {
  return untuned_plan(problem, options, GpuInfo::typical(arch));
}

TEST(Planner, ChoosesTheFamilyByGpuAndDtype) {
  const GemmProblem halves = linear(256, 256, 256);
  const GemmProblem singles = linear(256, 256, 256, DType::Float32);
  EXPECT_EQ(plan_for(halves, "sm_90a").family, KernelFamily::Hopper);
  EXPECT_EQ(plan_for(halves, "sm_80").family, KernelFamily::Ampere);
  EXPECT_EQ(plan_for(halves, "sm_120a").family, KernelFamily::Ampere);
  EXPECT_EQ(plan_for(halves, "sm_120a", {gemm::Engine::Cutlass}).family, KernelFamily::CutlassSm89);
  EXPECT_EQ(plan_for(singles, "sm_86", {.tf32 = true}).family, KernelFamily::Ampere);
  EXPECT_EQ(plan_for(singles, "sm_86").family, KernelFamily::CutlassSimt);
  EXPECT_EQ(plan_for(halves, "sm_75").family, KernelFamily::Portable);
  EXPECT_EQ(plan_for(halves, "host").family, KernelFamily::Portable);
  EXPECT_EQ(plan_for(singles, "sm_90a").family, KernelFamily::CutlassSimt);
  EXPECT_EQ(plan_for(singles, "sm_90a", {.tf32 = true}).family, KernelFamily::CutlassSm90);
  EXPECT_EQ(plan_for(linear(256, 256, 0), "sm_90a").family, KernelFamily::Portable);
}

TEST(Planner, StagesOnlyWhatTheKernelCannotRead) {
  EXPECT_TRUE(plan_for(linear(100, 100, 104), "sm_90a").repacking.empty());
  EXPECT_TRUE(plan_for(linear(100, 100, 101), "host").repacking.empty());
  const GemmProblem ragged = linear(100, 100, 101);
  const GemmPlan plan = plan_for(ragged, "sm_90a");
  EXPECT_EQ(plan.repacking.size(), 2U);
  EXPECT_EQ(repacked(ragged, plan.repacking).k(), 104);

  const GemmProblem fp8 = linear(128, 128, 128, DType::Float8E4M3FN);
  EXPECT_EQ(repacked(fp8, plan_for(fp8, "sm_80").repacking).a().dtype(), DType::Float16);
  EXPECT_TRUE(plan_for(fp8, "sm_89").repacking.empty());
}

TEST(Planner, RanksDistinctPlans) {
  for (const std::int64_t m : {1, 77, 900, 16384}) {
    const std::vector<GemmPlan> plans =
        rank_plans(linear(m, 4096, 4096), {}, GpuInfo::typical("sm_90a"));
    std::set<std::string> names;
    for (const GemmPlan& plan : plans) names.insert(plan.tiling.to_string());
    EXPECT_GT(plans.size(), 4U);
    EXPECT_EQ(names.size(), plans.size());
    EXPECT_TRUE(std::ranges::is_sorted(plans, {}, &GemmPlan::clocks));
  }
}

TEST(Planner, LeavesErraticPlansToTuning) {
  const auto weight_gradient = [](std::int64_t m, std::int64_t n, std::int64_t k) {
    GemmProblem problem = linear(m, n, k);
    for (detail::Matrix& matrix : problem.matrices) {
      matrix.k_major = false;
      matrix.values.strides[1] = 1;
      matrix.values.strides[2] = matrix.values.sizes[1];
    }
    return problem;
  };
  EXPECT_EQ(plan_for(weight_gradient(4096, 640, 5632), "sm_90a").tiling.tile.n, 160);
  EXPECT_NE(plan_for(weight_gradient(5120, 2560, 1568), "sm_90a").tiling.tile.n, 160);
  EXPECT_GE(plan_for(weight_gradient(8, 6144, 768), "sm_90a").tiling.tile.n, 128);

  int shares_a = 0;
  for (const GemmPlan& plan :
       rank_plans(linear(7000, 128256, 3072), {}, GpuInfo::typical("sm_90a"))) {
    if (!plan.tiling.tile.ping_pong || plan.tiling.cluster_n == 1) continue;
    ++shares_a;
    EXPECT_TRUE(plan.needs_tuning) << plan.tiling.to_string();
  }
  EXPECT_GT(shares_a, 0);
}

TEST(Planner, FitsEveryPlanToTheGpu) {
  for (const int multiprocessors : {132, 114, 16}) {
    GpuInfo gpu = GpuInfo::typical("sm_90a");
    gpu.resize(multiprocessors);
    for (const std::int64_t m : {5, 333, 4000}) {
      const GemmProblem problem = linear(m, 1000, 4096);
      for (const GemmPlan& plan : rank_plans(problem, {}, gpu)) {
        const GemmProblem seen = oriented(plan.tiling.tile, problem);
        const detail::TileCounts counts(plan.tiling, seen, gpu);
        ASSERT_GE(plan.stages, 1) << plan.tiling.to_string();
        ASSERT_LE(detail::SharedMemoryLayout(plan.tiling, seen, gpu).bytes, gpu.shared_bytes);
        ASSERT_LE(counts.resident * plan.tiling.cluster(), multiprocessors);
        // A cluster adds up its parts of K once.
        ASSERT_TRUE(plan.tiling.split_k == 1 || counts.waves == 1);
      }
    }
  }
}

TEST(Planner, FitsEveryAmperePlanToItsCard) {
  // The shared memory of a multiprocessor, of which each block loses 1 KiB to the driver.
  const std::pair<std::string, int> cards[] = {
      {"sm_80", 164}, {"sm_86", 100}, {"sm_89", 100}, {"sm_100a", 228}, {"sm_120a", 100}};
  for (const auto& [arch, kibibytes] : cards) {
    for (const std::int64_t m : {5, 333, 4000}) {
      const GemmProblem problem = linear(m, 1000, 4096);
      const std::vector<GemmPlan> plans = rank_plans(problem, {}, GpuInfo::typical(arch));
      ASSERT_GE(plans.size(), 5U);
      for (const GemmPlan& plan : plans) {
        const int bytes = plan.stages * ampere_stage_bytes(plan.tiling.tile, problem);
        ASSERT_LE(plan.occupancy * (bytes + 1024), kibibytes * 1024)
            << arch << plan.tiling.to_string();
        ASSERT_GE(plan.stages, 3);
      }
    }
  }
}

TEST(Planner, GivesNeighbouringBlocksTilesThatShareRows) {
  const auto height = [](std::int64_t down, std::int64_t across, std::int64_t k) {
    const detail::Tiling tiling{.tile = {128, 128, 2}};
    const GemmProblem problem = linear(128 * down, 128 * across, k);
    return hopper_strip_height(tiling, problem, {tiling, problem, GpuInfo::typical("sm_90a")});
  };
  // One wave goes along its short side first, unless both are long.
  EXPECT_EQ(height(4, 30, 4096), 4);
  EXPECT_EQ(height(40, 3, 4096), 1);
  EXPECT_EQ(height(12, 11, 4096), 4);
  // Each strip reads B again, from L2 or from DRAM.
  EXPECT_EQ(height(64, 64, 512), 4);
  EXPECT_EQ(height(64, 64, 8192), 8);
}

TEST(Planner, FindsAStoredPlanWhoseLastPartsOfKWereEmpty) {
  // Nine k-tiles in four parts of three.
  const detail::Tiling stored{.tile = {128, 128, 2}, .split_k = 4};
  const std::optional<GemmPlan> found =
      plan_like(stored, linear(256, 256, 576), {}, GpuInfo::typical("sm_90a"));
  const detail::Tiling expected{.tile = stored.tile, .split_k = 3};
  EXPECT_EQ(found.value_or(GemmPlan{}).tiling, expected);
}

}  // namespace
}  // namespace kernlet::test
