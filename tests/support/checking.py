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
# What both the CPU and a GPU find: `what`, `i`, the kind, and words of the message.
POKE_FAULTS = [
    (0, 9, "bounds", "read x[9], but x (argument 1) has 8 items"),
    (0, 2**32 - 1, "bounds", "read x[4294967295]"),
    (1, -1, "bounds", "wrote y[-1], but y (argument 2) has 7 items"),
    (2, 7, "bounds", "made an atomic access to y[7]"),
    (3, 2, "readonly", "wrote x[2], but x (argument 1) is const"),
    (4, 1, "alignment", "used x[1] as a type that must be aligned to 16 bytes"),
    (5, 8, "bounds", "read partial[8], but the shared array partial has 8 items"),
    (5, -1, "bounds", "read partial[-1]"),
    (6, 4, "bounds", "wrote staged[4], but the shared array staged has 4 items, from shared_b"),
    (7, 8, "bounds", "wrote y[7]"),
    (8, 6, "bounds", "wrote y[7]"),
    (8, 1, "alignment", "aligned to 8 bytes"),
    (10, 8, "bounds", "read x[8]"),
]


def fault_of(launch, *arguments):
    with pytest.raises(kl.KernelError) as caught, kl.checking():
        launch(*arguments)
    return caught.value


def run_cleanly(launch, *arguments):
    """With no fault, and nothing that goes unchecked."""
    with warnings.catch_warnings(), kl.checking():
        warnings.simplefilter("error")
        launch(*arguments)
