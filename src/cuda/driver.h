#pragma once

#include <cuda.h>

#include <string>
#include <string_view>

namespace kernlet::detail {

// CUDA 12's drivers have these forms too, but its cuda.h gives the plain names to older ones.
#if CUDA_VERSION < 13000
#undef cuStreamGetCaptureInfo
#define cuStreamGetCaptureInfo cuStreamGetCaptureInfo_v3
#define cuGraphAddDependencies cuGraphAddDependencies_v2
#define cuGraphNodeGetDependencies cuGraphNodeGetDependencies_v2
#endif

// cuda.h's macros turn some of these names into their versioned forms, here and at each use.
#define KERNLET_DRIVER_FUNCTIONS(X)              \
  X(cuCtxGetCurrent)                             \
  X(cuCtxGetDevice)                              \
  X(cuCtxPopCurrent)                             \
  X(cuCtxPushCurrent)                            \
  X(cuCtxSynchronize)                            \
  X(cuDeviceGet)                                 \
  X(cuDeviceGetAttribute)                        \
  X(cuDeviceGetCount)                            \
  X(cuDeviceGetName)                             \
  X(cuDriverGetVersion)                          \
  X(cuDevicePrimaryCtxGetState)                  \
  X(cuDevicePrimaryCtxRetain)                    \
  X(cuEventCreate)                               \
  X(cuEventDestroy)                              \
  X(cuEventQuery)                                \
  X(cuEventRecord)                               \
  X(cuEventSynchronize)                          \
  X(cuGetErrorName)                              \
  X(cuGetErrorString)                            \
  X(cuGraphAddDependencies)                      \
  X(cuGraphAddKernelNode)                        \
  X(cuGraphCreate)                               \
  X(cuGraphDestroy)                              \
  X(cuGraphExecDestroy)                          \
  X(cuGraphExecKernelNodeSetParams)              \
  X(cuGraphInstantiate)                          \
  X(cuGraphKernelNodeSetAttribute)               \
  X(cuGraphLaunch)                               \
  X(cuGraphNodeGetDependencies)                  \
  X(cuGraphRetainUserObject)                     \
  X(cuInit)                                      \
  X(cuKernelGetAttribute)                        \
  X(cuKernelGetFunction)                         \
  X(cuKernelGetName)                             \
  X(cuKernelGetParamInfo)                        \
  X(cuKernelSetAttribute)                        \
  X(cuLaunchKernel)                              \
  X(cuLaunchKernelEx)                            \
  X(cuLibraryEnumerateKernels)                   \
  X(cuLibraryGetGlobal)                          \
  X(cuLibraryGetKernelCount)                     \
  X(cuLibraryGetKernel)                          \
  X(cuLibraryLoadData)                           \
  X(cuLibraryUnload)                             \
  X(cuMemAlloc)                                  \
  X(cuMemAllocFromPoolAsync)                     \
  X(cuMemFreeAsync)                              \
  X(cuMemPoolCreate)                             \
  X(cuMemPoolSetAttribute)                       \
  X(cuMemFree)                                   \
  X(cuMemcpy)                                    \
  X(cuOccupancyMaxActiveBlocksPerMultiprocessor) \
  X(cuOccupancyMaxActiveClusters)                \
  X(cuPointerGetAttributes)                      \
  X(cuStreamGetCaptureInfo)                      \
  X(cuStreamGetCtx)                              \
  X(cuStreamIsCapturing)                         \
  X(cuStreamSynchronize)                         \
  X(cuStreamWaitEvent)                           \
  X(cuTensorMapEncodeTiled)                      \
  X(cuTensorMapReplaceAddress)                   \
  X(cuThreadExchangeStreamCaptureMode)           \
  X(cuUserObjectCreate)

/// The functions of libcuda, which is opened at run time.
struct Driver {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define KERNLET_DECLARE(name) decltype(&::name) name;
  KERNLET_DRIVER_FUNCTIONS(KERNLET_DECLARE)
#undef KERNLET_DECLARE
};

/// Opens and initialises the driver at first use. Throws SetupError if there is no usable GPU.
const Driver& driver();
/// Why there is no usable GPU; empty if there is one.
const std::string& driver_problem();

[[noreturn, gnu::cold]] void throw_cuda_error(CUresult result, const char* call,
                                              std::string_view kernel);

inline void check(CUresult result, const char* call, std::string_view kernel = {}) {
  if (result != CUDA_SUCCESS) throw_cuda_error(result, call, kernel);
}

}  // namespace kernlet::detail
