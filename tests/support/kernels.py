"""Kernels that exist for their signatures."""

import functools

import kernlet as kl

_HEADERS = {
    "View": "kernlet/view.cuh",
    "CUtensorMap": "cuda.h",
    "__half": "cuda_fp16.h",
    "bfloat16": "cuda_bf16.h",
    "fp8": "cuda_fp8.h",
    "fp4": "cuda_fp4.h",
    "complex": "cuda/std/complex",
}


@functools.cache
def taking(parameters, before=""):
    """An empty kernel named k."""
    includes = "".join(f"#include <{h}>\n" for word, h in _HEADERS.items() if word in parameters)
    return kl.Kernel(f"{includes}{before}\n__global__ void k({parameters}) {{}}", "k")


add = kl.Kernel("__global__ void add(float* x, float value) { x[threadIdx.x] += value; }", "add")
copy = kl.Kernel(
    "__global__ void copy(const float* x, float* y) { y[threadIdx.x] = x[threadIdx.x]; }", "copy"
)
# Takes about a tenth of a second.
slow_fill = kl.Kernel(
    """__global__ void slow_fill(float* x, float value) {
      for (long long start = clock64(); clock64() - start < 200000000;) {}
      x[threadIdx.x] = value;
    }""",
    "slow_fill",
)

# y += a * x, for one block.
axpy = kl.Kernel(
    """template <class T> __global__ void axpy(T a, const T* x, T* y) {
      y[threadIdx.x] += a * x[threadIdx.x];
    }""",
    "axpy",
)
doubled = kl.Kernel(
    """__global__ void doubled(const float* x, float* y, int n) {
      if (threadIdx.x < n) y[threadIdx.x] = 2 * x[threadIdx.x];
    }""",
    "doubled",
)
