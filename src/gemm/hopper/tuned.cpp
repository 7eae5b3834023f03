#include "gemm/hopper/tuned.h"

#include <algorithm>

#include "base/digest.h"
#include "base/record.h"
#include "base/text.h"
#include "cache/store.h"
#include "gemm/variants.h"

namespace kernlet::detail {
namespace {

std::string group_of(const gemm::Epilogue& epilogue, const Problem& problem) {
  RecordWriter all;
  all.text("hopper plan 1").text(epilogue_source(epilogue, problem));
  all.text(name_of(dtype_of(problem.a))).text(name_of(dtype_of(problem.b)));
  all.number(problem.a_along_k).number(problem.b_along_k);
  all.number(problem.batch()).number(problem.m()).number(problem.n()).number(problem.k());
  return digest(all.bytes());
}

std::string encode(const HopperPlan& plan) {
  const HopperTile& tile = plan.tile;
  RecordWriter all;
  all.number(tile.m)
      .number(tile.width)
      .number(tile.groups)
      .number(tile.ping_pong)
      .number(tile.blocks);
  all.number(static_cast<int>(plan.pairing)).number(plan.split);
  if (tile.swapped) all.number(plan.rows).number(plan.width);
  return all.bytes();
}

}  // namespace

std::optional<HopperPlan> find_tuned(const gemm::Epilogue& epilogue, const Problem& problem,
                                     std::span<const HopperPlan> possible) {
  std::optional<HopperPlan> tuned;
  find_entry({}, group_of(epilogue, problem), [&](std::string_view payload) {
    const auto found = std::ranges::find(possible, payload, encode);
    if (found != possible.end()) tuned = *found;
    return tuned.has_value();
  });
  return tuned;
}

void keep_tuned(const gemm::Epilogue& epilogue, const Problem& problem, const HopperPlan& plan) {
  const CacheFolder folder;
  if (folder.size_limit() == 0) return;
  const std::string group = group_of(epilogue, problem);
  const std::string label = cat(epilogue.name(), " at ", problem.m(), " x ", problem.n(), " x ",
                                problem.k(), ", tuned: ", plan.to_string());
  publish_entry(folder, group, group, {label, encode(plan)});
}

}  // namespace kernlet::detail
