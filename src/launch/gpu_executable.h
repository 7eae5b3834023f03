#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <vector>

#include "cuda/gpu.h"
#include "cuda/library.h"
#include "kernlet/launch/compiled_kernel.h"
#include "kernlet/launch/occupancy.h"
#include "launch/checked_gpu_launch.h"
#include "launch/executable.h"

namespace kernlet::detail {

/// A kernel on one GPU: its limits there, and the driver call.
class GpuExecutable final : public Executable {
 public:
  /// It needs a current context on that GPU. The driver is asked for the sizes of the first
  /// `parameter_count` parameters. If `may_launch_plainly`, a graph may drop `programmatic` from a
  /// launch where it would not pay.
  GpuExecutable(const CompiledKernel& kernel, std::size_t parameter_count, Device device,
                bool may_launch_plainly = false);

  void run(const LaunchConfig& config, const Binding& call,
           LaunchRecorder* recorder) const override;

  /// The kernel that it was made from must still live.
  bool run_checked(const LaunchConfig& config, Arguments arguments,
                   WrittenArguments written) const override;

  Occupancy occupancy(const LaunchConfig& config) const;
  /// Whether the whole grid can run at once. It needs a current context.
  bool is_resident(const LaunchConfig& config) const;

  /// For parameters that need no check. The streams of `arguments` are ordered with the launch.
  [[gnu::noinline]] void prepare_and_launch(const LaunchConfig& config, Arguments arguments,
                                            void** parameters, LaunchRecorder* recorder) const;

  // For graphs.
  CUkernel handle() const { return kernel_; }
  bool may_launch_plainly() const { return may_launch_plainly_; }
  const std::vector<std::size_t>& parameter_sizes() const { return parameter_sizes_; }
  [[noreturn, gnu::cold]] void explain(CUresult result, const LaunchConfig& config,
                                       const char* call) const;

 private:
  int attribute(CUfunction_attribute which) const;
  void set_attribute(CUfunction_attribute which, int value) const;
  CUfunction function() const { return reinterpret_cast<CUfunction>(kernel_); }

  void require_stream_here(Stream stream) const;
  void raise_shared_limit(std::int64_t bytes) const;
  void prepare_attributes(const LaunchConfig& config) const;
  void launch(const LaunchConfig& config, Stream stream, void** parameters) const;
  [[gnu::noinline]] CUresult launch_with_attributes(const LaunchConfig& config, Stream stream,
                                                    void** parameters) const;
  [[noreturn, gnu::cold]] void refuse_block(const Dim3& block) const;
  int resident_blocks(const LaunchConfig& config) const;
  int resident_limit(const LaunchConfig& config) const;
  void require_resident(const LaunchConfig& config) const;

  const Driver& cuda_;
  const Gpu& gpu_;
  CUcontext context_;
  std::string name_;
  std::shared_ptr<const CudaLibrary> library_;
  CUkernel kernel_;
  Device device_;
  int most_threads_;
  bool hopper_or_later_;
  bool may_launch_plainly_;

  // The kernel has opted into at least this much dynamic shared memory. The driver's limit only
  // ever rises, so a launch that has read this cannot be undercut by another thread.
  mutable std::atomic<std::int64_t> shared_limit_;
  mutable std::atomic<bool> large_clusters_ = false;
  std::vector<std::size_t> parameter_sizes_;
  std::unique_ptr<CheckedGpuLaunch> checked_;
};

/// Loads a kernel whose signature is that of its binary, and checks that they agree.
std::unique_ptr<Executable> load_on_gpu(const CompiledKernel& kernel, Device device);

}  // namespace kernlet::detail
