#pragma once

#include <functional>
#include <memory>

#include "launch/launch_context.h"

namespace kernlet::detail {

/// Times launches, on a GPU by its own clock. The context must outlive it.
class Timer {
 public:
  explicit Timer(const LaunchContext& context)
      : context_(context), stamps_(context.workspace(2 * sizeof(std::int64_t))) {}

  /// For each of `count` calls of `launch`, which gets their numbers. It waits for the GPU.
  double microseconds(std::int64_t count, const std::function<void(std::int64_t)>& launch) const;

  /// Fills the L2 cache with other memory, in the context's stream.
  void evict_cache();

 private:
  const LaunchContext& context_;
  std::shared_ptr<void> stamps_;
  std::shared_ptr<void> filler_;
};

}  // namespace kernlet::detail
