"""For the tests of kl.checking."""

import warnings

import pytest

import kernlet as kl

POKE = kl.Kernel(
    """#include <cstring>
    __global__ void poke(const float* x, float* y, int what, long long i, float* out) {
      __shared__ float partial[8], other[8];
      extern __shared__ int staged[];
      other[0] = partial[0] = staged[0] = 0;
      if (what == 0) *out = x[i];
      if (what == 1) y[i] = 2;
      if (what == 2) atomicAdd(y + i, 1);
      if (what == 3) const_cast<float*>(x)[i] = 2;
      if (what == 4) { auto v = *(const float4*)(x + i); *out = v.x + v.y + v.z + v.w; }
      if (what == 5) *out = partial[i];
      if (what == 6) staged[i] = 1;
      if (what == 7) memcpy(y, x, 4 * i);
      if (what == 8) *reinterpret_cast<float2*>(y + i) = make_float2(2, 2);
      if (what == 9) *out = 7 / int(i);
      if (what == 10) *out = __ldg(x + i) + other[0] + staged[0];
    }""",
    "poke",
).configure(1, 1, shared_bytes=16)


def fault_of(launch, *arguments):
    with pytest.raises(kl.KernelError) as caught, kl.checking():
        launch(*arguments)
    return caught.value


def run_cleanly(launch, *arguments):
    """With no fault, and nothing that goes unchecked."""
    with warnings.catch_warnings(), kl.checking():
        warnings.simplefilter("error")
        launch(*arguments)
