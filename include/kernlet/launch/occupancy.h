#pragma once

#include <string>

namespace kernlet {

/// How much of one multiprocessor a launch can fill.
struct Occupancy {
  /// Those that are resident at once.
  int blocks;
  /// Why there are no more: "threads", "blocks", "registers" or "shared memory".
  std::string limit;
  /// Their warps, over the most that a multiprocessor holds.
  double fraction;
};

}  // namespace kernlet
