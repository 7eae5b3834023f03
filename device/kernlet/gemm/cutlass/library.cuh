// The end of a generated library, which has defined Gemm: its kernel and its entry points.
#pragma once

#include <cuda.h>
#include <kernlet/gemm/abi.h>

#include <new>

// The host finds the kernel's cubin by this.
__device__ __attribute__((used)) char kernlet_gemm_marker;

extern "C" __global__ void __launch_bounds__(Gemm::Kernel::MaxThreadsPerBlock, 1)
    KERNLET_KERNEL_NAME(const __grid_constant__ Gemm::Kernel::Params parameters) {
  extern __shared__ __align__(1024) char shared[];
  Gemm::Kernel()(parameters, shared);
}

// The device's pass would only spend time on the rest.
#ifndef __CUDA_ARCH__
namespace {

using Kernel = Gemm::Kernel;
static_assert(sizeof(Kernel::Params) <= sizeof(KernletGemmLaunch::parameter));

KernletDriver driver;
// CUTLASS reports a descriptor that the driver refuses only by printing.
thread_local bool encoding_failed;

void set_driver(KernletDriver given) { driver = given; }

KernletGemmStatus can_implement(const KernletGemmCall* call) {
  return Kernel::can_implement(Gemm::arguments(*call)) ? kKernletGemmOk : kKernletGemmCannot;
}

unsigned long long workspace_bytes(const KernletGemmCall* call) {
  return Kernel::get_workspace_size(Gemm::arguments(*call));
}

KernletGemmStatus prepare(const KernletGemmCall* call, KernletGemmLaunch* launch) {
  const Kernel::Arguments arguments = Gemm::arguments(*call);
  if (call->workspace && Kernel::initialize_workspace(arguments, call->workspace,
                                                      static_cast<cudaStream_t>(call->stream)) !=
                             cutlass::Status::kSuccess)
    return kKernletGemmFailed;
  encoding_failed = false;
  const auto* parameters = new (launch->parameter)
      Kernel::Params(Kernel::to_underlying_arguments(arguments, call->workspace));
  const dim3 grid = Kernel::get_grid_shape(*parameters);
  launch->grid[0] = grid.x;
  launch->grid[1] = grid.y;
  launch->grid[2] = grid.z;
  launch->cluster[0] = Gemm::kClusterM;
  launch->cluster[1] = Gemm::kClusterN;
  launch->cluster[2] = 1;
  launch->threads = Kernel::MaxThreadsPerBlock;
  launch->shared_bytes = Kernel::SharedStorageSize;
  launch->programmatic = Gemm::kProgrammatic;
  return encoding_failed ? kKernletGemmFailed : kKernletGemmOk;
}

}  // namespace

extern "C" {

CUresult cuTensorMapEncodeTiled(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank,
                                void* address, const cuuint64_t* sizes, const cuuint64_t* strides,
                                const cuuint32_t* box, const cuuint32_t* steps,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  const CUresult result = reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(
      driver.encode_tensor_map)(map, type, rank, address, sizes, strides, box, steps, interleave,
                                swizzle, promotion, fill);
  encoding_failed |= result != CUDA_SUCCESS;
  return result;
}

CUresult cuDriverGetVersion(int* version) {
  return reinterpret_cast<decltype(&cuDriverGetVersion)>(driver.get_version)(version);
}

[[gnu::visibility("default")]] KernletGemmEntry kernlet_gemm_entry = {
    kKernletGemmVersion, set_driver, can_implement, workspace_bytes, prepare};
}
#endif
