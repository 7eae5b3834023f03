#pragma once

#include <functional>
#include <string_view>
#include <vector>

namespace kernlet::detail {

struct Timing {
  double microseconds;
  std::size_t candidate;
  auto operator<=>(const Timing&) const = default;
};

/// Measures each of `count` candidates in several rounds, and gives their medians, the fastest
/// first. `name` is for the progress line.
std::vector<Timing> rank_by_time(std::string_view name, std::size_t count,
                                 const std::function<double(std::size_t candidate)>& measure);

}  // namespace kernlet::detail
