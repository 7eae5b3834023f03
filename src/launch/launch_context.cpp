#include "launch/launch_context.h"

#include "base/once_map.h"
#include "cuda/capture_memory.h"
#include "cuda/early_trigger.h"
#include "cuda/scratch.h"
#include "launch/dispatcher.h"
#include "launch/gpu_executable.h"
#include "launch/placement.h"

namespace kernlet::detail {

LaunchContext::LaunchContext(std::string_view function, Arguments arguments,
                             std::optional<Stream> stream, LaunchRecorder* recorder, Device device)
    : device_(launch_device(function, {.stream = stream, .device = device}, arguments)),
      gpu_(&GpuInfo::of(device_)),
      stream_(stream.value_or(nullptr)),
      recorder_(recorder) {
  if (device_.is_host()) return;
  require_stream_on(device_, function, stream);
  scope_.emplace(Gpu::get(device_));
  if (recorder) return;
  const StreamPlan& streams = streams_.emplace(LaunchConfig{.stream = stream}, arguments);
  stream_ = streams.stream();
  streams.order_before();
}

LaunchContext LaunchContext::for_compiling(std::string_view function, Arguments arguments,
                                           const std::string& arch) {
  static auto& targets = *new OnceMap<std::string, GpuInfo>;
  return LaunchContext(arch.empty() ? GpuInfo::of(launch_device(function, {}, arguments))
                                    : targets.get(arch, [&] { return GpuInfo::typical(arch); }));
}

void LaunchContext::launch(const Kernel& kernel, std::int64_t blocks, int threads,
                           std::initializer_list<Argument> arguments) const {
  launch(kernel, {.grid = std::min<std::int64_t>(blocks, 1 << 20), .block = threads}, arguments);
}

void LaunchContext::launch(const Kernel& kernel, LaunchConfig config,
                           std::initializer_list<Argument> arguments) const {
  if (only_compiles()) {
    need(kernel.compile({}, gpu_->arch));
    return;
  }
  config.stream = stream_;
  config.device = device_;
  WrittenArguments written;
  kernel.dispatcher().launch(config, {arguments.begin(), arguments.size()}, written, recorder_);
}

void LaunchContext::launch(const GpuExecutable& kernel, LaunchConfig config, void** parameters,
                           bool has_second_kernel) const {
  config.stream = stream_;
  const bool may_choose = config.programmatic && !recorder_ && !has_second_kernel;
  const Predecessor before = may_choose ? predecessor_in(stream_) : Predecessor::NotCaptured;
  if (before == Predecessor::Ordinary) config.programmatic = false;
  kernel.prepare_and_launch(config, {}, parameters, recorder_);
  if (before == Predecessor::Ordinary) note_early_trigger(stream_);
}

std::shared_ptr<void> LaunchContext::workspace(std::size_t bytes) const {
  if (only_compiles() || bytes == 0) return nullptr;
  return recorder_ ? recorder_->workspace(bytes) : scratch_memory(bytes, device_, stream_);
}

std::shared_ptr<void> LaunchContext::small_workspace(std::size_t bytes) const {
  void* captured = streams_ ? capture_memory(bytes, device_, stream_) : nullptr;
  return captured ? std::shared_ptr<void>(captured, [](void*) {}) : workspace(bytes);
}

}  // namespace kernlet::detail
