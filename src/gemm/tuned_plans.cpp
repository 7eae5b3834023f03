#include "gemm/tuned_plans.h"

#include "base/digest.h"
#include "base/record.h"
#include "base/text.h"
#include "gemm/epilogue_source.h"
#include "tune/winners.h"

namespace kernlet::detail {
namespace {

std::string encode(const Tiling& tiling) {
  const TileConfig& tile = tiling.tile;
  RecordWriter all;
  all.number(tile.m).number(tile.n).number(tile.warpgroups);
  all.number(tile.ping_pong).number(tile.k_blocks);
  all.number(tiling.cluster_m > 1 ? 1 : tiling.cluster_n > 1 ? 2 : 0).number(tiling.split_k);
  if (tile.swapped) all.number(tiling.rows).number(tiling.columns);
  return all.bytes();
}

}  // namespace

std::string tuned_plan_key(const gemm::Epilogue& epilogue, const GemmProblem& problem) {
  RecordWriter all;
  all.text("hopper plan 1").text(epilogue_source(epilogue, GemmTypes(problem)));
  all.text(name_of(problem.a().dtype())).text(name_of(problem.b().dtype()));
  all.number(problem.a().k_major).number(problem.b().k_major);
  all.number(problem.batch()).number(problem.m()).number(problem.n()).number(problem.k());
  return digest(all.bytes());
}

const GemmPlan* find_tuned_plan(const std::string& key, std::span<const GemmPlan> plans) {
  if (plans.front().family != KernelFamily::Hopper) return nullptr;
  const std::optional<std::size_t> winner =
      find_winner(key, [&](std::size_t i) { return encode(plans[i].tiling); }, plans.size());
  return winner ? &plans[*winner] : nullptr;
}

void store_tuned_plan(const gemm::Epilogue& epilogue, const GemmProblem& problem,
                      const GemmPlan& plan) {
  const std::string label = cat(epilogue.name(), " at ", problem.m(), " x ", problem.n(), " x ",
                                problem.k(), ", tuned: ", plan.tiling.to_string());
  store_winner(tuned_plan_key(epilogue, problem), label, encode(plan.tiling));
}

}  // namespace kernlet::detail
