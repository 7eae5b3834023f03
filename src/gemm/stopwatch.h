#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "gemm/problem.h"
#include "gemm/site.h"

namespace kernlet::detail {

/// Times ways to run a problem on a GPU, on its own inputs and into an output of its own. B rotates
/// through copies, since in a real program it seldom waits in L2.
class Stopwatch {
 public:
  /// For operands with no negative stride.
  Stopwatch(const Problem& problem, const Site& site);

  /// For each call of `launch`, which it makes several of. It waits for the GPU.
  double microseconds(const std::function<void(const Problem&)>& launch) const;

 private:
  void* allocate(std::int64_t bytes);

  const Site& site_;
  std::vector<std::shared_ptr<void>> memory_;
  std::vector<Problem> copies_;
  std::int64_t* stamps_;
  std::int64_t launches_;
};

}  // namespace kernlet::detail
