#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "launch/launch_context.h"

namespace kernlet::detail {

/// Times launches by the GPU's own clock. The context must outlive it.
class GpuTimer {
 public:
  explicit GpuTimer(const LaunchContext& context)
      : context_(context), stamps_(context.workspace(2 * sizeof(std::int64_t))) {}

  /// For each of `count` calls of `launch`, which gets their numbers. It waits for the GPU.
  double microseconds(std::int64_t count, const std::function<void(std::int64_t)>& launch) const;

 private:
  const LaunchContext& context_;
  std::shared_ptr<void> stamps_;
};

}  // namespace kernlet::detail
