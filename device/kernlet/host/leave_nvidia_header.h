// Undoes enter_nvidia_header.h. It has no guard.
#pragma pop_macro("__CUDA_ARCH__")
#pragma pop_macro("__CUDACC__")
#pragma pop_macro("__CUDACC_VER_MAJOR__")
#pragma pop_macro("__CUDACC_VER_MINOR__")
#pragma pop_macro("__NVCC__")
#pragma pop_macro("int64_t")
#pragma pop_macro("uint64_t")
#pragma pop_macro("alignas")
#pragma pop_macro("__noinline__")
#undef KERNLET_IN_NVIDIA_HEADER
#undef blockDim
#undef threadIdx

// On the host, this generator would give every thread of a block the same numbers.
#ifdef CURAND_MTGP32_KERNEL_H
#define curandStateMtgp32 kl_curand_mtgp32_needs_a_gpu
#define curandStateMtgp32_t kl_curand_mtgp32_needs_a_gpu
#endif
