#pragma once

#include <mutex>

#include "check/gpu/checked_module.h"
#include "launch/executable.h"

namespace kernlet::detail {

class GpuExecutable;

/// A kernel's checked form on one GPU, which is built at its first use.
class CheckedGpuLaunch {
 public:
  /// `plain` must outlive it.
  CheckedGpuLaunch(const CompiledKernel& plain, Device device, int most_threads);
  ~CheckedGpuLaunch();
  CheckedGpuLaunch(const CheckedGpuLaunch&) = delete;
  CheckedGpuLaunch& operator=(const CheckedGpuLaunch&) = delete;

  /// As Executable::run_checked, for a launch that the plain kernel takes.
  bool run(const LaunchConfig& config, Arguments arguments, WrittenArguments written);

 private:
  void load();

  const CompiledKernel& plain_;
  Device device_;
  int most_threads_;
  std::mutex mutex_;  // Guards the making of the next three.
  std::unique_ptr<const CheckedModule> module_;
  std::unique_ptr<const GpuExecutable> executable_;
  std::string obstacle_;
};

}  // namespace kernlet::detail
