// The functions of an epilogue that C lacks. NaN goes through all of them, as in NumPy.
#pragma once

namespace kernlet::gemm {

#if !defined(KERNLET_CPU) && defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
__device__ inline float minimum(float a, float b) {
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

__device__ inline float maximum(float a, float b) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

/// 1 / (1 + 2^x). Both instructions are good to about one unit in the last place.
__device__ inline float reciprocal_of_one_plus_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  x += 1;
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
#else
__device__ inline float minimum(float a, float b) { return a < b || a != a ? a : b; }
__device__ inline float maximum(float a, float b) { return a > b || a != a ? a : b; }
__device__ inline float reciprocal_of_one_plus_exp2(float x) { return 1 / (1 + exp2f(x)); }
#endif

constexpr float kLog2E = 1.4426950409F;

__device__ inline float sigmoid(float x) { return reciprocal_of_one_plus_exp2(x * -kLog2E); }

__device__ inline float gelu(float x) { return 0.5F * x * (1 + erff(x * 0.7071067812F)); }

/// (1 + tanh(u)) / 2 is sigmoid(2u), which keeps its precision where tanh is near -1.
__device__ inline float gelu_tanh(float x) {
  constexpr float kLinear = -2 * kLog2E * 0.7978845608F;
  return x * reciprocal_of_one_plus_exp2(x * (kLinear + kLinear * 0.044715F * (x * x)));
}

}  // namespace kernlet::gemm
