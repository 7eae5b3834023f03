// A warp's matrix instruction: 16 rows, by 8 columns, by 32 bytes of K.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

namespace kernlet::ptx {

template <class A, class B>
struct MmaTypes;
#define KERNLET_MMA_TYPES(A, B, text)     \
  template <>                             \
  struct MmaTypes<A, B> {                 \
    static constexpr char kText[] = text; \
  };
KERNLET_MMA_TYPES(float, float, "k8.row.col.f32.tf32.tf32.f32")
KERNLET_MMA_TYPES(__half, __half, "k16.row.col.f32.f16.f16.f32")
KERNLET_MMA_TYPES(__nv_bfloat16, __nv_bfloat16, "k16.row.col.f32.bf16.bf16.f32")
KERNLET_MMA_TYPES(__nv_fp8_e4m3, __nv_fp8_e4m3, "k32.row.col.f32.e4m3.e4m3.f32")
KERNLET_MMA_TYPES(__nv_fp8_e4m3, __nv_fp8_e5m2, "k32.row.col.f32.e4m3.e5m2.f32")
KERNLET_MMA_TYPES(__nv_fp8_e5m2, __nv_fp8_e4m3, "k32.row.col.f32.e5m2.e4m3.f32")
KERNLET_MMA_TYPES(__nv_fp8_e5m2, __nv_fp8_e5m2, "k32.row.col.f32.e5m2.e5m2.f32")

/// Adds `a * b` to a thread's four sums. `b` has two registers.
template <class A, class B>
__device__ __forceinline__ void mma(float* sums, const unsigned (&a)[4], const unsigned* b) {
  asm volatile(
      "mma.sync.aligned.m16n8%10 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]),
        "C"(MmaTypes<A, B>::kText));
}

/// The same for int8.
template <class A, class B>
__device__ __forceinline__ void mma(int* sums, const unsigned (&a)[4], const unsigned* b) {
  asm volatile(
      "mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32"
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

/// The instruction itself would truncate.
__device__ inline unsigned round_to_tf32(unsigned bits) {
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(__uint_as_float(bits)));
  return bits;
}

}  // namespace kernlet::ptx
