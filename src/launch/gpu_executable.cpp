#include "launch/gpu_executable.h"

#include <algorithm>

#include "base/text.h"
#include "cuda/stream.h"
#include "jit/images/cubin_image.h"
#include "kernlet/base/error.h"
#include "kernlet/cuda/device.h"
#include "launch/launch_recorder.h"
#include "launch/stream_plan.h"

namespace kernlet::detail {
namespace {

constexpr std::int64_t kPortableCluster = 8;

bool needs_attributes(const LaunchConfig& config) {
  return config.cluster || config.cooperative || config.programmatic;
}

CUkernel kernel_in(const CudaLibrary& library, const CompiledKernel& compiled) {
  CUkernel kernel = nullptr;
  check(driver().cuLibraryGetKernel(&kernel, library.handle(), compiled.symbol().c_str()),
        "cuLibraryGetKernel", compiled.name());
  return kernel;
}

}  // namespace

std::unique_ptr<Executable> load_on_gpu(const CompiledKernel& kernel, Device device) {
  const ContextScope scope(Gpu::get(device));
  std::vector<std::size_t> expected;
  for (const Parameter& parameter : kernel.signature().parameters)
    expected.push_back(parameter.size);
  auto executable = std::make_unique<GpuExecutable>(kernel, expected.size(), device);
  // The driver copies as many bytes as the binary says, so both must agree.
  if (executable->parameter_sizes() != expected) {
    throw Error(cat(kernel.name(), ": the binary's parameters have sizes (",
                    join(executable->parameter_sizes(), ", "), "), which do not match ",
                    kernel.signature().to_string(), ". Please report this, with the source."));
  }
  return executable;
}

GpuExecutable::GpuExecutable(const CompiledKernel& kernel, std::size_t parameter_count,
                             Device device, bool may_launch_plainly)
    : cuda_(driver()),
      gpu_(Gpu::get(device)),
      context_(gpu_.context()),
      name_(kernel.name()),
      library_(static_cast<const CubinImage&>(kernel.image()).library(name_)),
      kernel_(kernel_in(*library_, kernel)),
      device_(device),
      most_threads_(attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)),
      hopper_or_later_(gpu_.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) >= 9),
      may_launch_plainly_(may_launch_plainly),
      shared_limit_(attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)),
      parameter_sizes_(detail::parameter_sizes(kernel_, parameter_count)),
      checked_(std::make_unique<CheckedGpuLaunch>(kernel, device, most_threads_)) {}

int GpuExecutable::attribute(CUfunction_attribute which) const {
  int value = 0;
  check(cuda_.cuKernelGetAttribute(&value, which, kernel_, gpu_.handle()), "cuKernelGetAttribute",
        name_);
  return value;
}

void GpuExecutable::set_attribute(CUfunction_attribute which, int value) const {
  check(cuda_.cuKernelSetAttribute(which, value, kernel_, gpu_.handle()), "cuKernelSetAttribute",
        name_);
}

void GpuExecutable::run(const LaunchConfig& config, const Binding& call,
                        LaunchRecorder* recorder) const {
  // Most launches need nothing but the call.
  CUcontext current = nullptr;
  cuda_.cuCtxGetCurrent(&current);
  if (current == context_ && !recorder && !config.stream && !call.streams_differ() &&
      !needs_attributes(config) && config.block.count() <= most_threads_ &&
      config.shared_bytes <= shared_limit_.load(std::memory_order_acquire) &&
      config.grid.count() != 0) [[likely]] {
    launch(config, call.stream(), call.parameters());
  } else {
    prepare_and_launch(config, call.arguments(), call.parameters(), recorder);
  }
}

bool GpuExecutable::run_checked(const LaunchConfig& config, Arguments arguments,
                                WrittenArguments written) const {
  LaunchRecorder only_checks;
  prepare_and_launch(config, arguments, nullptr, &only_checks);
  return config.grid.count() == 0 || checked_->run(config, arguments, written);
}

void GpuExecutable::prepare_and_launch(const LaunchConfig& config, Arguments arguments,
                                       void** parameters, LaunchRecorder* recorder) const {
  if (config.block.count() > most_threads_) refuse_block(config.block);
  const ContextScope scope(gpu_);
  if (config.shared_bytes > shared_limit_.load(std::memory_order_acquire)) {
    raise_shared_limit(config.shared_bytes);
  }
  if (needs_attributes(config)) prepare_attributes(config);
  if (config.stream) require_stream_here(*config.stream);
  if (config.grid.count() == 0) return;
  if (recorder) {
    if (config.cooperative) require_resident(config);
    recorder->record(*this, config, parameters);
    return;
  }

  const StreamPlan streams(config, arguments);
  streams.order_before();
  launch(config, streams.stream(), parameters);
  streams.order_after();
}

inline void GpuExecutable::launch(const LaunchConfig& config, Stream stream,
                                  void** parameters) const {
  const Dim3& grid = config.grid;
  const Dim3& block = config.block;
  const CUresult result =
      needs_attributes(config)
          ? launch_with_attributes(config, stream, parameters)
          : cuda_.cuLaunchKernel(function(), narrow(grid.x), narrow(grid.y), narrow(grid.z),
                                 narrow(block.x), narrow(block.y), narrow(block.z),
                                 narrow(config.shared_bytes), stream, parameters, nullptr);
  if (result != CUDA_SUCCESS)
    explain(result, config, needs_attributes(config) ? "cuLaunchKernelEx" : "cuLaunchKernel");
  library_->note_launch(stream);
}

CUresult GpuExecutable::launch_with_attributes(const LaunchConfig& config, Stream stream,
                                               void** parameters) const {
  CUlaunchAttribute attributes[3] = {};
  unsigned count = 0;
  const auto add = [&](CUlaunchAttributeID id) -> CUlaunchAttributeValue& {
    attributes[count].id = id;
    return attributes[count++].value;
  };
  if (const std::optional<Dim3>& size = config.cluster) {
    add(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION).clusterDim = {narrow(size->x), narrow(size->y),
                                                             narrow(size->z)};
  }
  if (config.cooperative) add(CU_LAUNCH_ATTRIBUTE_COOPERATIVE).cooperative = 1;
  if (config.programmatic) {
    add(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
        .programmaticStreamSerializationAllowed = 1;
  }
  const Dim3& grid = config.grid;
  const Dim3& block = config.block;
  const CUlaunchConfig full = {narrow(grid.x),
                               narrow(grid.y),
                               narrow(grid.z),
                               narrow(block.x),
                               narrow(block.y),
                               narrow(block.z),
                               narrow(config.shared_bytes),
                               stream,
                               attributes,
                               count};
  return cuda_.cuLaunchKernelEx(&full, function(), parameters, nullptr);
}

// The driver would run the kernel on the stream's GPU, with this GPU's pointers.
void GpuExecutable::require_stream_here(Stream stream) const {
  if (is_default_stream(stream)) return;
  CUcontext context = nullptr;
  check(cuda_.cuStreamGetCtx(stream, &context), "cuStreamGetCtx", name_);
  if (context == gpu_.context()) return;
  const Device home = device_of(stream);
  if (home == device_) return;
  throw ArgumentValueError(cat(name_, ": the stream is on ", home.to_string(),
                               ", but the launch is on ", device_.to_string(),
                               ". Pass a stream of ", device_.to_string(), '.'));
}

void GpuExecutable::raise_shared_limit(std::int64_t bytes) const {
  const int total = gpu_.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  const int fixed = attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
  if (bytes > total - fixed) {
    throw ArgumentValueError(cat(name_, ": shared_bytes is ", bytes, ", and the limit is ",
                                 total - fixed, ": ", device_.to_string(), " gives a block ", total,
                                 " bytes, of which the kernel declares ", fixed,
                                 ". Ask for less."));
  }
  // Other executables may have the same kernel, since equal binaries are loaded once.
  static std::mutex opt_in_mutex;
  const std::scoped_lock lock(opt_in_mutex);
  if (bytes > attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES))
    set_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, static_cast<int>(bytes));
  shared_limit_.store(std::max(bytes, shared_limit_.load()), std::memory_order_release);
}

void GpuExecutable::prepare_attributes(const LaunchConfig& config) const {
  if ((config.cluster || config.programmatic) && !hopper_or_later_) {
    const char* feature = config.cluster ? "cluster" : "programmatic";
    throw ArgumentValueError(cat(name_, ": a ", feature, " launch needs capability 9.0, and ",
                                 device_.to_string(), " is ", arch_of(device_),
                                 ". Launch without '", feature, "'."));
  }
  if (config.cluster && config.cluster->count() > kPortableCluster && !large_clusters_) {
    set_attribute(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
    large_clusters_ = true;
  }
}

void GpuExecutable::refuse_block(const Dim3& block) const {
  throw ArgumentValueError(cat(name_, ": the block ", block.to_string(), " has ", block.count(),
                               " threads, and this kernel's limit is ", most_threads_,
                               ", from its __launch_bounds__ or its ",
                               attribute(CU_FUNC_ATTRIBUTE_NUM_REGS),
                               " registers per thread. Use a smaller block."));
}

int GpuExecutable::resident_blocks(const LaunchConfig& config) const {
  int each = 0;
  check(cuda_.cuOccupancyMaxActiveBlocksPerMultiprocessor(
            &each, function(), static_cast<int>(config.block.count()), config.shared_bytes),
        "cuOccupancyMaxActiveBlocksPerMultiprocessor", name_);
  return each;
}

// The driver gives the number. The limit is the resource that would allow the fewest blocks.
Occupancy GpuExecutable::occupancy(const LaunchConfig& config) const {
  const ContextScope scope(gpu_);
  const auto rounded = [](std::int64_t size, int unit) { return cdiv(size, unit) * unit; };
  const std::int64_t warps = cdiv(config.block.count(), 32);
  const int most_warps = gpu_.attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR) / 32;
  // Each of a multiprocessor's four partitions gives its warps registers in units of 256.
  const std::int64_t warps_by_registers =
      gpu_.attribute(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR) / 4 /
      rounded(32 * std::max(attribute(CU_FUNC_ATTRIBUTE_NUM_REGS), 1), 256) * 4;
  const std::int64_t shared = attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES) + config.shared_bytes +
                              gpu_.attribute(CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK);
  const std::pair<std::int64_t, const char*> limits[] = {
      {most_warps / warps, "threads"},
      {gpu_.attribute(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR), "blocks"},
      {warps_by_registers / warps, "registers"},
      {gpu_.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR) /
           rounded(std::max<std::int64_t>(shared, 1), 128),
       "shared memory"}};
  const int blocks = resident_blocks(config);
  return {blocks,
          std::ranges::min(limits, {}, [](const auto& limit) { return limit.first; }).second,
          static_cast<double>(blocks * warps) / most_warps};
}

int GpuExecutable::resident_limit(const LaunchConfig& config) const {
  return resident_blocks(config) * gpu_.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
}

bool GpuExecutable::is_resident(const LaunchConfig& config) const {
  if (config.shared_bytes > shared_limit_) raise_shared_limit(config.shared_bytes);
  return config.grid.count() <= resident_limit(config);
}

void GpuExecutable::require_resident(const LaunchConfig& config) const {
  if (is_resident(config)) return;
  const int limit = resident_limit(config);
  throw ArgumentValueError(cat(name_, ": a cooperative grid must run all at once. It has ",
                               config.grid.count(), " blocks, and the limit is ", limit,
                               ". Use fewer blocks, and loop inside the kernel."));
}

void GpuExecutable::explain(CUresult result, const LaunchConfig& config, const char* call) const {
  if (result == CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE) require_resident(config);
  if (result == CUDA_ERROR_INVALID_CLUSTER_SIZE) {
    const Dim3 fixed(attribute(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH),
                     attribute(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT),
                     attribute(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH));
    throw ArgumentValueError(
        fixed.x > 0 ? cat(name_, ": the kernel declares the cluster ", fixed.to_string(),
                          ". Make the grid a multiple of it, and pass no other cluster.")
                    : cat(name_, ": ", device_.to_string(), " cannot run a cluster of this size. ",
                          "Use fewer blocks in it, or less shared memory."));
  }
  throw_cuda_error(result, call, name_);
}

}  // namespace kernlet::detail
