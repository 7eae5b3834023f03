// Comes before one of NVIDIA's own headers, which must see a plain host compiler. It has no guard.
#pragma push_macro("__CUDA_ARCH__")
#undef __CUDA_ARCH__
#pragma push_macro("__CUDACC__")
#undef __CUDACC__
#pragma push_macro("__CUDACC_VER_MAJOR__")
#undef __CUDACC_VER_MAJOR__
#pragma push_macro("__CUDACC_VER_MINOR__")
#undef __CUDACC_VER_MINOR__
#pragma push_macro("__NVCC__")
#undef __NVCC__
#pragma push_macro("int64_t")
#undef int64_t
#pragma push_macro("uint64_t")
#undef uint64_t
#pragma push_macro("alignas")
#undef alignas
#pragma push_macro("__noinline__")
#undef __noinline__
#define KERNLET_IN_NVIDIA_HEADER

// Thrust would otherwise bring CUB's host code.
#ifndef THRUST_DEVICE_SYSTEM
#define THRUST_DEVICE_SYSTEM THRUST_DEVICE_SYSTEM_CPP
#endif
// libcu++ would bring CUDA's own __half, beside kernlet's.
#define CCCL_DISABLE_FP16_SUPPORT
#define CCCL_DISABLE_BF16_SUPPORT

// cuRAND's headers need the types of the host API, and would declare the two variables again.
#include <kernlet/host/runtime_types.h>
#define blockDim kl_no_block_dim
#define threadIdx kl_no_thread_index
// Without this, its quasirandom normal numbers are all 0.
#define HOST_HAVE_ERFCINVF
