#pragma once

#include "kernlet/launch/argument.h"
#include "kernlet/launch/launch_config.h"
#include "launch/binding.h"

namespace kernlet::detail {

/// A size of a launch that has been checked, as CUDA has it.
inline unsigned narrow(std::int64_t size) { return static_cast<unsigned>(size); }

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
