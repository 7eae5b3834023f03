// Libraries, kernels and launches.
#include <cstdlib>
#include <utility>

#include "cubin.h"
#include "stand_in.h"
#include "state.h"

using namespace stand_in;

struct CUkern_st {
  std::string symbol;
  KernelFacts facts;
  int capability;
  int shared_limit[kGpus];
  bool large_clusters[kGpus] = {};
  /// If it is to be interpreted.
  CUlibrary library = nullptr;
};

struct CUlib_st {
  std::map<std::string, CUkern_st> kernels;
  std::map<std::string, std::string> variables[kGpus];
};

namespace {

constexpr int kBlocksPerMultiprocessor = 2;

StandInAssemble assemble_ptx = nullptr;
StandInRun run_ptx = nullptr;
StandInRun run_cubin = nullptr;

std::string triple(unsigned x, unsigned y, unsigned z) {
  return std::to_string(x) + ',' + std::to_string(y) + ',' + std::to_string(z);
}

std::string parameter_bytes(const CUkern_st& kernel, void** parameters) {
  std::string text;
  for (const std::size_t size : kernel.facts.parameter_sizes) {
    const auto* bytes = static_cast<const unsigned char*>(*parameters++);
    for (std::size_t i = 0; i < size; ++i) {
      text += "0123456789abcdef"[bytes[i] >> 4];
      text += "0123456789abcdef"[bytes[i] & 15];
    }
    text += ',';
  }
  return text;
}

}  // namespace

void stand_in_set_interpreter(StandInAssemble assemble, StandInRun run) {
  assemble_ptx = assemble;
  run_ptx = run;
}

void stand_in_set_emulator(StandInRun run) { run_cubin = run; }

CUresult cuLibraryLoadData(CUlibrary* library, const void* image, CUjit_option*, void**, unsigned,
                           CUlibraryOption*, void**, unsigned) {
  const std::scoped_lock lock(state().mutex);
  // The empty kernel that kernlet asks about clusters. It is not counted or logged.
  if (std::string_view(static_cast<const char*>(image)).ends_with(".entry k() { ret; }\n")) {
    static CUlib_st empty{{{"k", {"k", {}, 0, {}}}}, {}};
    *library = &empty;
    return CUDA_SUCCESS;
  }
  *library = new CUlib_st;
  const auto* bytes = static_cast<const char*>(image);
  const bool is_ptx = assemble_ptx && bytes[0] != '\x7f';
  const Cubin cubin(is_ptx ? assemble_ptx(bytes, *library) : bytes);
  ++state().live_libraries;
  for (const auto& [symbol, facts] : cubin.kernels) {
    const int limit = 48 * 1024 - facts.shared_bytes;
    (*library)->kernels[symbol] = {symbol,         facts, cubin.capability,
                                   {limit, limit}, {},    is_ptx ? *library : nullptr};
  }
  for (auto& variables : (*library)->variables) variables = cubin.variables;
  log("load capability=" + std::to_string(cubin.capability));
  return CUDA_SUCCESS;
}

CUresult cuLibraryUnload(CUlibrary library) {
  log_if_capturing("cuLibraryUnload");
  delete library;
  --state().live_libraries;
  return CUDA_SUCCESS;
}

CUresult cuLibraryGetKernel(CUkernel* kernel, CUlibrary library, const char* name) {
  if (!library->kernels.contains(name)) return CUDA_ERROR_NOT_FOUND;
  *kernel = &library->kernels.at(name);
  return CUDA_SUCCESS;
}

CUresult cuLibraryGetKernelCount(unsigned* count, CUlibrary library) {
  *count = static_cast<unsigned>(library->kernels.size());
  return CUDA_SUCCESS;
}

CUresult cuLibraryEnumerateKernels(CUkernel* kernels, unsigned, CUlibrary library) {
  for (auto& [symbol, kernel] : library->kernels) *kernels++ = &kernel;
  return CUDA_SUCCESS;
}

CUresult cuKernelGetName(const char** name, CUkernel kernel) {
  *name = kernel->symbol.c_str();
  return CUDA_SUCCESS;
}

CUresult cuLibraryGetGlobal(CUdeviceptr* address, std::size_t* size, CUlibrary library,
                            const char* name) {
  if (current_device() < 0) return CUDA_ERROR_INVALID_CONTEXT;
  auto& variables = library->variables[current_device()];
  if (!variables.contains(name)) return CUDA_ERROR_NOT_FOUND;
  *address = reinterpret_cast<CUdeviceptr>(variables[name].data());
  *size = variables[name].size();
  return CUDA_SUCCESS;
}

// Writes what it was given, in the driver's order of axes, where the tests can read it.
CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank,
                                void* address, const cuuint64_t* sizes, const cuuint64_t* strides,
                                const cuuint32_t* box, const cuuint32_t*, CUtensorMapInterleave,
                                CUtensorMapSwizzle swizzle, CUtensorMapL2promotion,
                                CUtensorMapFloatOOBfill) {
  *map = {{reinterpret_cast<cuuint64_t>(address), type, swizzle}};
  if (std::getenv("STAND_IN_MARKS_TENSORS_LARGE")) map->opaque[1] |= 1 << 21;
  for (std::size_t i = 0; i < rank && i < 4; ++i) {
    map->opaque[3 + 3 * i] = sizes[i];
    map->opaque[4 + 3 * i] = i > 0 ? strides[i - 1] : 0;
    map->opaque[5 + 3 * i] = box[i];
  }
  return CUDA_SUCCESS;
}

CUresult cuTensorMapReplaceAddress(CUtensorMap* map, void* address) {
  map->opaque[0] = reinterpret_cast<cuuint64_t>(address);
  return CUDA_SUCCESS;
}

CUresult cuKernelGetParamInfo(CUkernel kernel, std::size_t index, std::size_t* offset,
                              std::size_t* size) {
  if (index >= kernel->facts.parameter_sizes.size()) return CUDA_ERROR_INVALID_VALUE;
  *offset = 0;
  *size = kernel->facts.parameter_sizes[index];
  return CUDA_SUCCESS;
}

CUresult cuKernelGetAttribute(int* value, CUfunction_attribute which, CUkernel kernel,
                              CUdevice device) {
  const std::scoped_lock lock(state().mutex);
  *value = 0;
  if (which == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK) *value = kernel->facts.most_threads;
  if (which == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES) *value = kernel->facts.shared_bytes;
  if (which == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
    *value = kernel->shared_limit[device];
  return CUDA_SUCCESS;
}

CUresult cuKernelSetAttribute(CUfunction_attribute which, int value, CUkernel kernel,
                              CUdevice device) {
  const std::scoped_lock lock(state().mutex);
  if (which == CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED) {
    kernel->large_clusters[device] = value != 0;
    return CUDA_SUCCESS;
  }
  if (which != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES ||
      value + kernel->facts.shared_bytes > kSharedLimit[device]) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  kernel->shared_limit[device] = value;
  // The kernel that only asks about clusters is PTX, which has no capability.
  if (kernel->capability > 0)
    log("opt_in device=" + std::to_string(device) + " shared=" + std::to_string(value));
  return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction, int, std::size_t) {
  *blocks = kBlocksPerMultiprocessor;
  return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveClusters(int* clusters, CUfunction, const CUlaunchConfig* config) {
  const auto size = static_cast<int>(config->attrs[0].value.clusterDim.x);
  *clusters = resident_blocks(size) / size;
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** parameters,
                          void**) {
  const std::scoped_lock lock(state().mutex);
  if (state().next_launch != CUDA_SUCCESS) return std::exchange(state().next_launch, CUDA_SUCCESS);
  const CUkern_st& kernel = *reinterpret_cast<CUkernel>(function);
  const int device = device_of(config->hStream);
  if (device < 0) return CUDA_ERROR_INVALID_CONTEXT;
  if (kernel.capability != kCapability[device]) return CUDA_ERROR_NO_BINARY_FOR_GPU;
  const auto blocks = std::size_t{config->gridDimX} * config->gridDimY * config->gridDimZ;
  if (blocks == 0 || std::cmp_greater(config->sharedMemBytes, kernel.shared_limit[device])) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  if (const auto stream = state().streams.find(config->hStream);
      stream != state().streams.end() && stream->second.capturing)
    capture_launch(stream->second, *config);
  if (const StandInRun run = kernel.library ? run_ptx : run_cubin)
    run(kernel.library, kernel.symbol.c_str(), config, parameters);
  if (!state().logging) return CUDA_SUCCESS;

  std::string extras;
  for (unsigned i = 0; i < config->numAttrs; ++i) {
    const CUlaunchAttributeValue& value = config->attrs[i].value;
    if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) {
      const auto& size = value.clusterDim;
      if (size.x * size.y * size.z > 8 && !kernel.large_clusters[device])
        return CUDA_ERROR_INVALID_CLUSTER_SIZE;
      extras += " cluster=" + triple(size.x, size.y, size.z);
    } else if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) {
      if (blocks > std::size_t{kBlocksPerMultiprocessor} * resident_blocks(1)) {
        return CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE;
      }
      extras += " cooperative=" + std::to_string(value.cooperative);
    } else if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION) {
      extras += " programmatic=" + std::to_string(value.programmaticStreamSerializationAllowed);
    }
  }
  log("launch symbol=" + kernel.symbol + " device=" + std::to_string(device) +
      " stream=" + number(config->hStream) +
      " grid=" + triple(config->gridDimX, config->gridDimY, config->gridDimZ) +
      " block=" + triple(config->blockDimX, config->blockDimY, config->blockDimZ) +
      " shared=" + std::to_string(config->sharedMemBytes) + extras +
      " parameters=" + parameter_bytes(kernel, parameters));
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                        CUstream stream, void** parameters, void** extra) {
  const CUlaunchConfig config = {grid_x,  grid_y, grid_z, block_x, block_y,
                                 block_z, shared, stream, nullptr, 0};
  return cuLaunchKernelEx(&config, function, parameters, extra);
}
