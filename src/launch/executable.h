#pragma once

#include "kernlet/detail/host_abi.h"
#include "kernlet/launch/argument.h"
#include "kernlet/launch/launch_config.h"
#include "launch/binding.h"

namespace kernlet::detail {

class LaunchRecorder;

/// A size of a launch that has passed its checks, in the type that CUDA takes.
inline unsigned narrow(std::int64_t size) { return static_cast<unsigned>(size); }

inline KernletIndex index_of(const Dim3& size) {
  return {narrow(size.x), narrow(size.y), narrow(size.z)};
}

/// A compiled kernel, loaded on one device.
class Executable {
 public:
  Executable() = default;
  virtual ~Executable() = default;
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;

  /// Launches; or, given a recorder, makes all the checks and leaves the launch to it.
  virtual void run(const LaunchConfig& config, const Binding& call,
                   LaunchRecorder* recorder) const = 0;

  /// Launches with checking, for a call that run() would take. It is false, and has said why, if it
  /// cannot and has launched nothing.
  virtual bool run_checked(const LaunchConfig& config, Arguments arguments,
                           WrittenArguments written) const = 0;
};

}  // namespace kernlet::detail
