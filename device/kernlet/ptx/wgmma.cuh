// The warpgroup's matrix instruction: 64 rows, by 8 to 256 columns, by 32 bytes of K.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include <kernlet/ptx/descriptor.cuh>

namespace kernlet::ptx {

__device__ inline void wgmma_fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ inline void wgmma_commit() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}
template <int kLeft>
__device__ inline void wgmma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kLeft) : "memory");
}

/// Keeps the compiler from moving a use of these across a wait.
template <int kCount>
__device__ __forceinline__ void fence_registers(float* accumulators) {
#pragma unroll
  for (int i = 0; i < kCount; ++i) asm volatile("" : "+f"(accumulators[i])::"memory");
}

template <int kCount>
__device__ __forceinline__ void fence_registers(int* accumulators) {
#pragma unroll
  for (int i = 0; i < kCount; ++i) asm volatile("" : "+r"(accumulators[i])::"memory");
}

template <class A, class B>
struct Types;
#define KERNLET_TYPES(A, B, text)         \
  template <>                             \
  struct Types<A, B> {                    \
    static constexpr char kText[] = text; \
  };
KERNLET_TYPES(__half, __half, "k16.f32.f16.f16")
KERNLET_TYPES(__nv_bfloat16, __nv_bfloat16, "k16.f32.bf16.bf16")
KERNLET_TYPES(__nv_fp8_e4m3, __nv_fp8_e4m3, "k32.f32.e4m3.e4m3")
KERNLET_TYPES(__nv_fp8_e4m3, __nv_fp8_e5m2, "k32.f32.e4m3.e5m2")
KERNLET_TYPES(__nv_fp8_e5m2, __nv_fp8_e4m3, "k32.f32.e5m2.e4m3")
KERNLET_TYPES(__nv_fp8_e5m2, __nv_fp8_e5m2, "k32.f32.e5m2.e5m2")

/// Only the 16-bit forms can transpose.
template <int kItemBytes, bool kAKMajor, bool kBKMajor>
struct Transposes {
  static constexpr char kText[] = {
      kItemBytes == 2 ? ',' : ' ', kItemBytes == 2 ? '1' - kAKMajor : ' ',
      kItemBytes == 2 ? ',' : ' ', kItemBytes == 2 ? '1' - kBKMajor : ' ', 0};
};

// The numbers of the operands that hold the accumulators, four at a time.
#define KERNLET_LIST_8(first, next) first(3, 4, 5, 6)
#define KERNLET_LIST_16(first, next) KERNLET_LIST_8(first, next) next(7, 8, 9, 10)
#define KERNLET_LIST_24(first, next) KERNLET_LIST_16(first, next) next(11, 12, 13, 14)
#define KERNLET_LIST_32(first, next) KERNLET_LIST_24(first, next) next(15, 16, 17, 18)
#define KERNLET_LIST_40(first, next) KERNLET_LIST_32(first, next) next(19, 20, 21, 22)
#define KERNLET_LIST_48(first, next) KERNLET_LIST_40(first, next) next(23, 24, 25, 26)
#define KERNLET_LIST_56(first, next) KERNLET_LIST_48(first, next) next(27, 28, 29, 30)
#define KERNLET_LIST_64(first, next) KERNLET_LIST_56(first, next) next(31, 32, 33, 34)
#define KERNLET_LIST_72(first, next) KERNLET_LIST_64(first, next) next(35, 36, 37, 38)
#define KERNLET_LIST_80(first, next) KERNLET_LIST_72(first, next) next(39, 40, 41, 42)
#define KERNLET_LIST_88(first, next) KERNLET_LIST_80(first, next) next(43, 44, 45, 46)
#define KERNLET_LIST_96(first, next) KERNLET_LIST_88(first, next) next(47, 48, 49, 50)
#define KERNLET_LIST_104(first, next) KERNLET_LIST_96(first, next) next(51, 52, 53, 54)
#define KERNLET_LIST_112(first, next) KERNLET_LIST_104(first, next) next(55, 56, 57, 58)
#define KERNLET_LIST_120(first, next) KERNLET_LIST_112(first, next) next(59, 60, 61, 62)
#define KERNLET_LIST_128(first, next) KERNLET_LIST_120(first, next) next(63, 64, 65, 66)
#define KERNLET_LIST_136(first, next) KERNLET_LIST_128(first, next) next(67, 68, 69, 70)
#define KERNLET_LIST_144(first, next) KERNLET_LIST_136(first, next) next(71, 72, 73, 74)
#define KERNLET_LIST_152(first, next) KERNLET_LIST_144(first, next) next(75, 76, 77, 78)
#define KERNLET_LIST_160(first, next) KERNLET_LIST_152(first, next) next(79, 80, 81, 82)
#define KERNLET_LIST_168(first, next) KERNLET_LIST_160(first, next) next(83, 84, 85, 86)
#define KERNLET_LIST_176(first, next) KERNLET_LIST_168(first, next) next(87, 88, 89, 90)
#define KERNLET_LIST_184(first, next) KERNLET_LIST_176(first, next) next(91, 92, 93, 94)
#define KERNLET_LIST_192(first, next) KERNLET_LIST_184(first, next) next(95, 96, 97, 98)
#define KERNLET_LIST_200(first, next) KERNLET_LIST_192(first, next) next(99, 100, 101, 102)
#define KERNLET_LIST_208(first, next) KERNLET_LIST_200(first, next) next(103, 104, 105, 106)
#define KERNLET_LIST_216(first, next) KERNLET_LIST_208(first, next) next(107, 108, 109, 110)
#define KERNLET_LIST_224(first, next) KERNLET_LIST_216(first, next) next(111, 112, 113, 114)
#define KERNLET_LIST_232(first, next) KERNLET_LIST_224(first, next) next(115, 116, 117, 118)
#define KERNLET_LIST_240(first, next) KERNLET_LIST_232(first, next) next(119, 120, 121, 122)
#define KERNLET_LIST_248(first, next) KERNLET_LIST_240(first, next) next(123, 124, 125, 126)
#define KERNLET_LIST_256(first, next) KERNLET_LIST_248(first, next) next(127, 128, 129, 130)
#define KERNLET_NAMES(a, b, c, d) "%" #a ", %" #b ", %" #c ", %" #d
#define KERNLET_MORE_NAMES(a, b, c, d) ", " KERNLET_NAMES(a, b, c, d)
#define KERNLET_ACCUMULATORS(a, b, c, d)                                             \
  , "+f"(accumulators[a - 3]), "+f"(accumulators[b - 3]), "+f"(accumulators[c - 3]), \
      "+f"(accumulators[d - 3])

// The first n / 2 accumulators = a * b, plus their old values if `add` is not 0. The first three
// are outputs only so that they, and the accumulators after them, have the same numbers at every
// width.
#define KERNLET_WGMMA(n, types, transposes)                                                        \
  template <class Config, int kCount>                                                              \
  __device__ __forceinline__ void wgmma(Width<n>, float (&accumulators)[kCount],                   \
                                        unsigned long long a, unsigned long long b, int add) {     \
    asm volatile(                                                                                  \
        "{ .reg .pred p; setp.ne.b32 p, %2, 0; wgmma.mma_async.sync.aligned.m64n" #n "%" #types    \
        " {" KERNLET_LIST_##n(KERNLET_NAMES, KERNLET_MORE_NAMES) "}, %0, %1, p, 1, 1%" #transposes \
                                                                 "; }"                             \
        : "+l"(a), "+l"(b), "+r"(add)KERNLET_LIST_##n(KERNLET_ACCUMULATORS, KERNLET_ACCUMULATORS)  \
        : "C"(Types<typename Config::A, typename Config::B>::kText),                               \
          "C"(Transposes<Config::kItemBytes, Config::kAKMajor, Config::kBKMajor>::kText));         \
  }
KERNLET_WGMMA(8, 7, 8)
KERNLET_WGMMA(16, 11, 12)
KERNLET_WGMMA(24, 15, 16)
KERNLET_WGMMA(32, 19, 20)
KERNLET_WGMMA(40, 23, 24)
KERNLET_WGMMA(48, 27, 28)
KERNLET_WGMMA(56, 31, 32)
KERNLET_WGMMA(64, 35, 36)
KERNLET_WGMMA(72, 39, 40)
KERNLET_WGMMA(80, 43, 44)
KERNLET_WGMMA(88, 47, 48)
KERNLET_WGMMA(96, 51, 52)
KERNLET_WGMMA(104, 55, 56)
KERNLET_WGMMA(112, 59, 60)
KERNLET_WGMMA(120, 63, 64)
KERNLET_WGMMA(128, 67, 68)
KERNLET_WGMMA(136, 71, 72)
KERNLET_WGMMA(144, 75, 76)
KERNLET_WGMMA(152, 79, 80)
KERNLET_WGMMA(160, 83, 84)
KERNLET_WGMMA(168, 87, 88)
KERNLET_WGMMA(176, 91, 92)
KERNLET_WGMMA(184, 95, 96)
KERNLET_WGMMA(192, 99, 100)
KERNLET_WGMMA(200, 103, 104)
KERNLET_WGMMA(208, 107, 108)
KERNLET_WGMMA(216, 111, 112)
KERNLET_WGMMA(224, 115, 116)
KERNLET_WGMMA(232, 119, 120)
KERNLET_WGMMA(240, 123, 124)
KERNLET_WGMMA(248, 127, 128)
KERNLET_WGMMA(256, 131, 132)

#define KERNLET_INTEGER(i) "+r"(accumulators[i - 3])
#define KERNLET_INTEGERS(a, b, c, d) \
  , KERNLET_INTEGER(a), KERNLET_INTEGER(b), KERNLET_INTEGER(c), KERNLET_INTEGER(d)

// The same for int8.
#define KERNLET_WGMMA_INT8(n)                                                                  \
  template <class Config, int kCount>                                                          \
  __device__ __forceinline__ void wgmma(Width<n>, int (&accumulators)[kCount],                 \
                                        unsigned long long a, unsigned long long b, int add) { \
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0; wgmma.mma_async.sync.aligned.m64n" #n  \
                 "k32.s32.s8.s8"                                                               \
                 " {" KERNLET_LIST_##n(KERNLET_NAMES, KERNLET_MORE_NAMES) "}, %0, %1, p; }"    \
                 : "+l"(a), "+l"(b),                                                           \
                   "+r"(add)KERNLET_LIST_##n(KERNLET_INTEGERS, KERNLET_INTEGERS));             \
  }
KERNLET_WGMMA_INT8(32)
KERNLET_WGMMA_INT8(64)
KERNLET_WGMMA_INT8(96)
KERNLET_WGMMA_INT8(128)
KERNLET_WGMMA_INT8(160)
KERNLET_WGMMA_INT8(192)
KERNLET_WGMMA_INT8(256)

// It adds `a * b`, where `a` is in registers, as it is for mma.sync, and `b` is K-major. The
// registers must not change until the MMA has finished.
#define KERNLET_WGMMA_FROM_REGISTERS(n, a0, a1, a2, a3, types)                                  \
  template <class T, int kCount>                                                                \
  __device__ __forceinline__ void wgmma(Width<n>, float (&accumulators)[kCount],                \
                                        const unsigned (&a)[4], unsigned long long b) {         \
    int add = 1, unused = 0;                                                                    \
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0; wgmma.mma_async.sync.aligned.m64n" #n   \
                 "%" #types                                                                     \
                 " {" KERNLET_LIST_##n(KERNLET_NAMES, KERNLET_MORE_NAMES) "}, {" KERNLET_NAMES( \
                     a0, a1, a2, a3) "}, %1, p, 1, 1, 0; }"                                     \
                 : "+r"(unused), "+l"(b),                                                       \
                   "+r"(add)KERNLET_LIST_##n(KERNLET_ACCUMULATORS, KERNLET_ACCUMULATORS)        \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "C"(Types<T, T>::kText));        \
  }
KERNLET_WGMMA_FROM_REGISTERS(16, 11, 12, 13, 14, 15)
KERNLET_WGMMA_FROM_REGISTERS(32, 19, 20, 21, 22, 23)
KERNLET_WGMMA_FROM_REGISTERS(64, 35, 36, 37, 38, 39)
KERNLET_WGMMA_FROM_REGISTERS(128, 67, 68, 69, 70, 71)

}  // namespace kernlet::ptx
