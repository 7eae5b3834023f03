// The warpgroup's matrix instruction: 64 rows, by 32 to 256 columns, by 32 bytes of K.
#pragma once

#include <kernlet/gemm/epilogue.cuh>

namespace kernlet::gemm::hopper {

/// A block of an operand has 128 bytes of K, in TMA's 128-byte swizzle. One that is dense along M
/// or N is a row of squares, each of 64 by 64 items.
constexpr int kBlockBytes = 128;
constexpr int kSquareBytes = 64 * kBlockBytes;

/// Describes the `slice`-th 32 bytes of K, in the block that starts at `address`.
template <bool kAlongK>
__device__ inline unsigned long long describe(unsigned address, int slice) {
  constexpr unsigned long long kSwizzle = 1ULL << 62;
  constexpr unsigned long long kEightRows = 8ULL * kBlockBytes / 16 << 32;
  constexpr unsigned kNextSquare = kSquareBytes / 16 << 16;
  const unsigned low = (address & 0x3FFFF) / 16 + kNextSquare;
  return kSwizzle | kEightRows | (low + slice * (kAlongK ? 32 : 16 * kBlockBytes) / 16);
}

__device__ inline void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ inline void commit_products() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}
template <int kLeft>
__device__ inline void wait_for_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kLeft) : "memory");
}

/// Keeps the compiler from moving a use of these across a wait.
template <int kCount>
__device__ __forceinline__ void pin(float (&sums)[kCount]) {
#pragma unroll
  for (float& sum : sums) asm volatile("" : "+f"(sum)::"memory");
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
template <int kItemBytes, bool kAAlongK, bool kBAlongK>
struct Transposes {
  static constexpr char kText[] = {
      kItemBytes == 2 ? ',' : ' ', kItemBytes == 2 ? '1' - kAAlongK : ' ',
      kItemBytes == 2 ? ',' : ' ', kItemBytes == 2 ? '1' - kBAlongK : ' ', 0};
};

#define KERNLET_FOUR(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
#define KERNLET_SIXTEEN(i) \
  KERNLET_FOUR(i), KERNLET_FOUR(i + 4), KERNLET_FOUR(i + 8), KERNLET_FOUR(i + 12)
#define KERNLET_NAMES_32 "%3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18"
#define KERNLET_NAMES_64 \
  KERNLET_NAMES_32       \
  ", %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34"
#define KERNLET_NAMES_96 \
  KERNLET_NAMES_64       \
  ", %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50"
#define KERNLET_NAMES_128 \
  KERNLET_NAMES_96        \
  ", %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63, %64, %65, %66"
#define KERNLET_NAMES_160 \
  KERNLET_NAMES_128       \
  ", %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, %80, %81, %82"
#define KERNLET_NAMES_192 \
  KERNLET_NAMES_160       \
  ", %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, %96, %97, %98"
#define KERNLET_NAMES_224                                                                 \
  KERNLET_NAMES_192                                                                       \
  ", %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, %112, " \
  "%113, %114"
#define KERNLET_NAMES_256                                                                  \
  KERNLET_NAMES_224                                                                        \
  ", %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127, %128, " \
  "%129, %130"
#define KERNLET_SUMS_32 KERNLET_SIXTEEN(0)
#define KERNLET_SUMS_64 KERNLET_SUMS_32, KERNLET_SIXTEEN(16)
#define KERNLET_SUMS_96 KERNLET_SUMS_64, KERNLET_SIXTEEN(32)
#define KERNLET_SUMS_128 KERNLET_SUMS_96, KERNLET_SIXTEEN(48)
#define KERNLET_SUMS_160 KERNLET_SUMS_128, KERNLET_SIXTEEN(64)
#define KERNLET_SUMS_192 KERNLET_SUMS_160, KERNLET_SIXTEEN(80)
#define KERNLET_SUMS_224 KERNLET_SUMS_192, KERNLET_SIXTEEN(96)
#define KERNLET_SUMS_256 KERNLET_SUMS_224, KERNLET_SIXTEEN(112)

// sums = a * b, plus their old values if `add` is not 0. The first three are outputs only so that
// they, and the sums after them, have the same numbers at every width.
#define KERNLET_WGMMA(n, types, transposes)                                                      \
  template <class Shape>                                                                         \
  __device__ __forceinline__ void multiply(float (&sums)[n / 2], unsigned long long a,           \
                                           unsigned long long b, int add) {                      \
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0; wgmma.mma_async.sync.aligned.m64n" #n    \
                 "%" #types " {" KERNLET_NAMES_##n "}, %0, %1, p, 1, 1%" #transposes "; }"       \
                 : "+l"(a), "+l"(b), "+r"(add), KERNLET_SUMS_##n                                 \
                 : "C"(Types<typename Shape::A, typename Shape::B>::kText),                      \
                   "C"(Transposes<Shape::kItemBytes, Shape::kAAlongK, Shape::kBAlongK>::kText)); \
  }
KERNLET_WGMMA(32, 19, 20)
KERNLET_WGMMA(64, 35, 36)
KERNLET_WGMMA(96, 51, 52)
KERNLET_WGMMA(128, 67, 68)
KERNLET_WGMMA(160, 83, 84)
KERNLET_WGMMA(192, 99, 100)
KERNLET_WGMMA(224, 115, 116)
KERNLET_WGMMA(256, 131, 132)

}  // namespace kernlet::gemm::hopper
