#include "gemm/tuned_plans.h"

#include "base/digest.h"
#include "base/record.h"
#include "base/text.h"
#include "gemm/epilogue_source.h"
#include "tune/winners.h"

namespace kernlet::detail {
namespace {

Tiling decode_version_1(RecordReader& all) {
  const auto next = [&] { return static_cast<int>(all.number()); };
  Tiling tiling{.tile = {next(), next(), next(), next() != 0, next()}};
  const int pair = next();
  tiling.cluster_m = pair == 1 ? 2 : 1;
  tiling.cluster_n = pair == 2 ? 2 : 1;
  tiling.split_k = next();
  if (all.complete()) return tiling;
  tiling.tile.swapped = true;
  tiling.rows = next();
  tiling.columns = next();
  return tiling;
}

Tiling decode(RecordReader& all) {
  const auto next = [&] { return static_cast<int>(all.number()); };
  Tiling tiling{.tile = {next(), next(), next(), next() != 0, next(), next() != 0}};
  for (int* field : {&tiling.rows, &tiling.columns, &tiling.cluster_m, &tiling.cluster_n,
                     &tiling.split_k, &tiling.k_slices})
    *field = next();
  return tiling;
}

std::optional<Tiling> read(const std::string& key, Tiling (*decoder)(RecordReader&)) {
  const std::optional<std::string> bytes = find_winner(key);
  if (!bytes) return std::nullopt;
  RecordReader all(*bytes);
  const Tiling tiling = decoder(all);
  return all.complete() ? std::optional(tiling) : std::nullopt;
}

std::string encode(const Tiling& tiling) {
  const TileConfig& tile = tiling.tile;
  RecordWriter all;
  all.number(tile.m).number(tile.n).number(tile.warpgroups);
  all.number(tile.ping_pong).number(tile.k_blocks).number(tile.swapped);
  all.number(tiling.rows).number(tiling.columns).number(tiling.cluster_m).number(tiling.cluster_n);
  return all.number(tiling.split_k).number(tiling.k_slices).bytes();
}

}  // namespace

TunedPlanKey::TunedPlanKey(const gemm::Epilogue& epilogue, const GemmProblem& problem,
                           KernelFamily family) {
  RecordWriter all;
  all.text(family == KernelFamily::Ampere ? "ampere plan 1" : "hopper plan 1")
      .text(epilogue_source(epilogue, GemmTypes(problem)));
  all.text(name_of(problem.a().dtype())).text(name_of(problem.b().dtype()));
  all.number(problem.a().k_major).number(problem.b().k_major);
  all.number(problem.batch()).number(problem.m()).number(problem.n()).number(problem.k());
  // A key without these is that of the first version.
  if (problem.is_grouped() || problem.is_quantized()) {
    all.number(static_cast<int>(problem.grouping)).number(problem.groups.ends.size);
    for (const GemmTypes::OfMatrix& matrix : GemmTypes(problem).matrices)
      all.number(matrix.log_rows + 1).number(matrix.log_columns + 1).number(matrix.is_gathered);
    if (problem.b().is_packed()) all.text(problem.b().encoding.to_string());
  }
  version_1_ = digest(all.bytes());
}

std::string TunedPlanKey::on(const GpuInfo& gpu) const {
  RecordWriter all;
  all.text("hopper plan 2").text(version_1_).text(gpu.name).number(gpu.multiprocessors);
  return digest(all.bytes());
}

std::optional<Tiling> find_tuned_tiling(const TunedPlanKey& key, const GpuInfo& gpu) {
  const std::optional<Tiling> found = read(key.on(gpu), decode);
  return found ? found : read(key.of_version_1(), decode_version_1);
}

void store_tuned_plan(const gemm::Epilogue& epilogue, const GemmProblem& problem,
                      const GpuInfo& gpu, const GemmPlan& plan) {
  const std::string label =
      cat(epilogue.name(), " on ", gpu.name, " at ", problem.m(), " x ", problem.n(), " x ",
          problem.k(), ", tuned: ", plan.tiling.to_string());
  store_winner(TunedPlanKey(epilogue, problem, plan.family).on(gpu), label, encode(plan.tiling));
}

}  // namespace kernlet::detail
