#include "launch/checked_gpu_launch.h"

#include "base/text.h"
#include "check/enabled.h"
#include "cuda/stream.h"
#include "kernlet/base/error.h"
#include "launch/gpu_executable.h"
#include "launch/stream_plan.h"

namespace kernlet::detail {

CheckedGpuLaunch::CheckedGpuLaunch(const CompiledKernel& plain, Device device, int most_threads)
    : plain_(plain), device_(device), most_threads_(most_threads) {}

CheckedGpuLaunch::~CheckedGpuLaunch() = default;

void CheckedGpuLaunch::load() {
  const std::scoped_lock lock(mutex_);
  try {
    if (!executable_ && obstacle_.empty()) {
      module_ = std::make_unique<const CheckedModule>(plain_, device_, most_threads_);
      executable_ = std::make_unique<const GpuExecutable>(
          module_->kernel(), plain_.signature().parameters.size(), device_);
    }
  } catch (const Uncheckable& reason) {
    obstacle_ = reason.what();
  } catch (const Error& error) {
    // A driver that is older than the compiler does not take its PTX.
    obstacle_ = cat("It cannot be built with checks: ", error.what());
  }
  if (!executable_) throw Uncheckable(obstacle_);
}

bool CheckedGpuLaunch::run(const LaunchConfig& config, Arguments arguments,
                           WrittenArguments written) {
  const ContextScope scope(Gpu::get(device_));
  try {
    if (is_capturing(StreamPlan(config, arguments).stream()))
      throw Uncheckable(
          "A CUDA graph's capture cannot wait for its checks. Launch it once outside the capture.");
    load();
    if (config.cooperative && !executable_->is_resident(config))
      throw Uncheckable(
          "With checks, its cooperative grid cannot run all at once. Check it with fewer blocks.");
    module_->run(index_of(config.grid), index_of(config.block), arguments, written,
                 [&](void** parameters) {
                   executable_->prepare_and_launch(config, arguments, parameters, nullptr);
                 });
    return true;
  } catch (const Uncheckable& reason) {
    warn_unchecked(plain_.name(), cat("It runs with no checks. ", reason.what()));
    return false;
  }
}

}  // namespace kernlet::detail
