#pragma once

#include <vector>

#include "kernlet/launch/argument.h"
#include "kernlet/launch/launch_config.h"

namespace kernlet::detail {

/// The stream of a launch, and the other streams that its arrays belong to.
///
/// The launch uses the configured stream; else the first array's current stream; else the first
/// owner's; else the legacy default. It needs a current context on the launch's GPU.
class StreamPlan {
 public:
  StreamPlan(const LaunchConfig& config, Arguments arguments);

  Stream stream() const { return stream_; }

  /// The launch waits for the other streams.
  void order_before() const {
    if (!others_.empty()) order(true);
  }
  /// The other streams wait for the launch.
  void order_after() const {
    if (!others_.empty()) order(false);
  }

 private:
  void settle_capture(bool configured);
  void order(bool before) const;

  Stream stream_ = nullptr;
  std::vector<Stream> others_;  // Allocates only when streams differ.
};

}  // namespace kernlet::detail
