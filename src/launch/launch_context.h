#pragma once

#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "cuda/gpu.h"
#include "cuda/gpu_info.h"
#include "kernlet/launch/kernel.h"
#include "launch/launch_recorder.h"
#include "launch/stream_plan.h"

namespace kernlet::detail {

/// Where the kernels of one call go, for a call such as a GEMM that may need several. A context
/// launches them, gives them to a recorder, or only compiles them. So the same code decides what a
/// call runs, what a sequence replays, and what is built ahead of time.
class LaunchContext {
 public:
  /// Launches where `arguments` are. That GPU is current while this lives, and the stream waits for
  /// the arrays' other streams. `function` is for errors. `device` is for a call with no arrays.
  LaunchContext(std::string_view function, Arguments arguments, std::optional<Stream> stream,
                LaunchRecorder* recorder = nullptr, Device device = Device::any());
  /// Only compiles: for `arch`, or if that is empty, for the device where `arguments` are.
  static LaunchContext for_compiling(std::string_view function, Arguments arguments,
                                     const std::string& arch);

  static LaunchContext for_compiling(const GpuInfo& target) { return LaunchContext(target); }

  bool only_compiles() const { return device_.is_any(); }
  bool records() const { return recorder_ != nullptr; }
  const GpuInfo& gpu() const { return *gpu_; }
  Device device() const { return device_; }
  Stream stream() const { return stream_; }

  /// For an ordinary kernel whose blocks loop over `blocks` pieces of work.
  void launch(const Kernel& kernel, std::int64_t blocks, int threads,
              std::initializer_list<Argument> arguments) const;
  void launch(const Kernel& kernel, LaunchConfig config,
              std::initializer_list<Argument> arguments) const;
  /// For parameters that need no check. The context must not be one that only compiles.
  ///
  /// In a capture, a programmatic launch becomes an ordinary one where that is faster. It never is
  /// if a second programmatic kernel is to follow.
  void launch(const GpuExecutable& kernel, LaunchConfig config, void** parameters,
              bool has_second_kernel) const;

  /// Memory for the launches that are made here before it is dropped. Null when only compiling.
  std::shared_ptr<void> workspace(std::size_t bytes) const;

  /// The same for some tens of megabytes at most, in one use at a time. A graph that captures the
  /// launches keeps it, so that its replays allocate nothing.
  std::shared_ptr<void> small_workspace(std::size_t bytes) const;

  /// A context that only compiles keeps a list of the kernels that the call needs.
  void need(std::shared_ptr<const CompiledKernel> kernel) const {
    if (only_compiles()) needed_.push_back(std::move(kernel));
  }
  const std::vector<std::shared_ptr<const CompiledKernel>>& needed() const { return needed_; }

  /// After the last launch: the arrays' other streams wait for this one.
  void finish() const {
    if (streams_) streams_->order_after();
  }

 private:
  explicit LaunchContext(const GpuInfo& target) : gpu_(&target) {}

  Device device_ = Device::any();
  const GpuInfo* gpu_;
  Stream stream_ = nullptr;
  LaunchRecorder* recorder_ = nullptr;
  std::optional<ContextScope> scope_;
  std::optional<StreamPlan> streams_;
  mutable std::vector<std::shared_ptr<const CompiledKernel>> needed_;
};

}  // namespace kernlet::detail
