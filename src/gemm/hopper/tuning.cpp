#include <algorithm>
#include <future>
#include <optional>

#include "base/progress.h"
#include "base/text.h"
#include "gemm/hopper/engine.h"
#include "gemm/hopper/tuned.h"
#include "gemm/stopwatch.h"
#include "kernlet/base/hooks.h"

namespace kernlet::detail {
namespace {

constexpr std::size_t kCandidates = 16;
constexpr std::size_t kRounds = 7;

}  // namespace

std::vector<gemm::Trial> HopperEngine::tune(const gemm::Epilogue& epilogue, Problem problem,
                                            const Site& site) {
  Packer packer(problem, demands_of(problem));
  packer.copy(site);
  std::optional<Problem> first;
  for_each_part(problem, [&](const Problem& part) { first = first.value_or(part); });
  problem = first.value_or(problem);

  std::vector<HopperPlan> plans = rank_plans(problem, epilogue.clocks_per_item());
  plans.resize(std::min(plans.size(), kCandidates));
  Progress progress(cat("tuning ", epilogue.name(), ": compiling ", plans.size(), " plans"), 1);
  std::vector<std::future<Prepared>> compiles;
  compiles.reserve(plans.size());
  for (const HopperPlan& plan : plans)
    compiles.push_back(
        std::async(std::launch::async, [&] { return prepare(epilogue, problem, plan, site); }));
  struct Candidate {
    Prepared prepared;
    std::array<double, kRounds> times{};
  };
  std::vector<Candidate> candidates;
  candidates.reserve(plans.size());
  for (std::future<Prepared>& compile : compiles) candidates.push_back({compile.get()});

  const Stopwatch stopwatch(problem, site);
  for (std::size_t round = 0; round < kRounds; ++round) {
    progress.set(cat("tuning ", epilogue.name(), ": round ", round + 1, " of ", kRounds));
    // Each round starts elsewhere, since the GPU slows as it warms.
    for (std::size_t i = 0; i < candidates.size(); ++i) {
      check_interrupt();
      Candidate& candidate = candidates[(i + 5 * round) % candidates.size()];
      candidate.times[round] = stopwatch.microseconds(
          [&](const Problem& copy) { candidate.prepared.launch(copy, site); });
    }
  }
  const auto median = [](const Candidate& candidate) { return candidate.times[kRounds / 2]; };
  for (Candidate& candidate : candidates) std::ranges::sort(candidate.times);
  std::vector<std::pair<double, std::size_t>> order;
  order.reserve(candidates.size());
  for (const Candidate& candidate : candidates) order.emplace_back(median(candidate), order.size());
  std::ranges::sort(order);

  std::vector<gemm::Trial> trials;
  trials.reserve(order.size());
  for (const auto& [time, index] : order) trials.push_back({plans[index].to_string(), time});
  const std::size_t winner = order.front().second;
  keep_tuned(epilogue, problem, plans[winner]);
  const std::scoped_lock lock(mutex_);
  prepared_.insert_or_assign(key_of(problem, site), candidates[winner].prepared);
  return trials;
}

}  // namespace kernlet::detail
