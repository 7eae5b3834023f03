#pragma once

#include "kernlet/launch/argument.h"
#include "kernlet/launch/launch_config.h"
#include "launch/binding.h"

namespace kernlet::detail {

/// A compiled kernel, loaded on one device.
class Executable {
 public:
  Executable() = default;
  virtual ~Executable() = default;
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;

  virtual void run(const LaunchConfig& config, const Binding& call) const = 0;
};

}  // namespace kernlet::detail
