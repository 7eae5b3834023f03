#include "tune/ranking.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "kernlet/base/hooks.h"
#include "os/progress.h"

namespace kernlet::detail {

std::vector<Timing> rank_by_time(std::string_view name, std::size_t count,
                                 const std::function<double(std::size_t)>& measure) {
  constexpr std::size_t kRounds = 7;
  Progress progress(cat("tuning ", name), 1);
  std::vector<std::array<double, kRounds>> times(count);
  for (std::size_t round = 0; round < kRounds; ++round) {
    progress.set(cat("tuning ", name, ": round ", round + 1, " of ", kRounds));
    // Each round starts elsewhere, since the GPU slows as it warms.
    for (std::size_t i = 0; i < count; ++i) {
      check_interrupt();
      const std::size_t candidate = (i + 5 * round) % count;
      times[candidate][round] = measure(candidate);
    }
  }
  std::vector<Timing> ranked;
  for (std::array<double, kRounds>& rounds : times) {
    std::ranges::sort(rounds);
    ranked.push_back({rounds[kRounds / 2], ranked.size()});
  }
  std::ranges::sort(ranked);
  return ranked;
}

}  // namespace kernlet::detail
