#pragma once

#include <cstddef>
#include <memory>

#include "kernlet/launch/launch_config.h"

namespace kernlet::detail {

class GpuExecutable;

/// Takes launches in the driver's place, after they have passed all their checks.
///
/// This base class drops them, which is how a sequence and JAX check a launch without making it.
/// A sequence's subclass turns them into the nodes of a graph.
class LaunchRecorder {
 public:
  LaunchRecorder() = default;
  virtual ~LaunchRecorder() = default;
  LaunchRecorder(const LaunchRecorder&) = delete;
  LaunchRecorder& operator=(const LaunchRecorder&) = delete;

  virtual void record(const GpuExecutable& /*kernel*/, const LaunchConfig& /*config*/,
                      void** /*parameters*/) {}

  /// Memory for the recorded launches. This one is an aligned address with nothing behind it.
  virtual std::shared_ptr<void> workspace(std::size_t /*bytes*/) {
    alignas(256) static std::byte nowhere;
    return {&nowhere, [](void*) {}};
  }
};

}  // namespace kernlet::detail
