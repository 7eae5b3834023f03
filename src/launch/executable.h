#pragma once

#include "kernlet/launch/argument.h"
#include "kernlet/launch/launch_config.h"
#include "launch/survey.h"

namespace kernlet::detail {

/// A compiled kernel, loaded on one device.
class Executable {
 public:
  Executable() = default;
  virtual ~Executable() = default;
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;

  /// `parameters` points to each parameter's bytes, bound from the checked `arguments`.
  virtual void run(const LaunchConfig& config, Survey survey, Arguments arguments,
                   void** parameters) const = 0;
};

}  // namespace kernlet::detail
