"""Templates, views, structs, tensor maps and modules."""

import ctypes
import random
import shutil

import cupy
import numpy as np
import pytest
import torch

import kernlet as kl
from support import run

AXPY = """
template <class T> __global__ void axpy(T a, const T* x, T* y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = T(a * x[i] + y[i]);
}"""
FLATTEN = """
#include <kernlet/view.cuh>
template <class T> __global__ void flatten(kernlet::View<const T, 3> v, T* out) {
  for (long long i = 0; i < v.size(0); ++i)
    for (long long j = 0; j < v.size(1); ++j)
      for (long long k = 0; k < v.size(2); ++k) *out++ = v(i, j, k);
}"""
flatten = kl.Kernel(FLATTEN, "flatten")


def test_one_launcher_follows_the_dtypes():
    launch = kl.Kernel(AXPY, "axpy")[1, 4]
    names = ["float32", "float64", "float16", "bfloat16", "int8", "int64", "complex64"]
    for name in names * 2:
        x = torch.tensor([1, 2, 3], device="cuda").to(getattr(torch, name))
        y = torch.ones_like(x)
        launch(2, x, y, 3)
        assert y.tolist() == [3, 5, 7]


def test_fp8_and_packed_fp4():
    source = """
    #include <cuda_fp4.h>
    template <class T> __global__ void k(const T* x, const __nv_fp4x2_e2m1* p, float2* out) {
      out[0] = {float(x[0]), float(x[1])};
      out[1] = p->operator float2();
    }"""
    out = torch.zeros(4, device="cuda")
    packed = torch.tensor([0x73], dtype=torch.uint8, device="cuda").view(torch.float4_e2m1fn_x2)
    for dtype in (torch.float8_e4m3fn, torch.float8_e5m2):
        kl.Kernel(source, "k")[1, 1](torch.tensor([1.5, -2], device="cuda").to(dtype), packed, out)
        assert out.tolist() == [1.5, -2, 1.5, 6]


def test_a_transpose_through_a_view(upload):
    out = upload(np.zeros(4, "int32"))
    flatten[1, 1](upload(np.array([[1, 2], [3, 4]], "int32")).T[None], out)
    assert out.tolist() == [1, 3, 2, 4]


def test_views_of_random_layouts():
    generator, base = random.Random(0), cupy.arange(120.0).reshape(4, 5, 6)
    for _ in range(100):
        cuts = [
            slice(generator.randint(0, 4), None, generator.choice([1, 2, -1])) for _ in range(3)
        ]
        x = base[tuple(cuts)].transpose(generator.sample(range(3), 3))
        if x.shape[0] == 1:
            x = cupy.broadcast_to(x, (3, *x.shape[1:]))
        out = cupy.full(x.size, -1.0)
        flatten[1, 1](x, out)
        assert out.tolist() == x.ravel().tolist()


def test_views_of_no_axes_and_past_32_bits():
    source = """
    #include <kernlet/view.cuh>
    __global__ void k(kernlet::View<char, 2> big, kernlet::View<long long, 0> out) {
      big(2, 1) = 7;
      out() = big.size() + big.stride(0) + out.size();
    }"""
    big = torch.zeros(3, 2**31, dtype=torch.int8, device="cuda")
    out = torch.tensor(0, device="cuda")
    kl.Kernel(source, "k")[1, 1](big, out)
    assert (big[2, 1].item(), out.item()) == (7, 4 * 2**31 + 1)


TMA = """
#include <cuda.h>
struct Pair { char a; double b; };
__global__ void k(char c, Pair p, const __grid_constant__ CUtensorMap map, int2 at, float3 v,
                  float* out) {
  __shared__ alignas(128) float tile[4][8];
  __shared__ unsigned long long barrier;
  unsigned to = __cvta_generic_to_shared(tile), bar = __cvta_generic_to_shared(&barrier), done = 0;
  asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;" ::"r"(bar) : "memory");
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], 128;" ::"r"(bar) : "memory");
  asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
               " [%0], [%1, {%2, %3}], [%4];"
               ::"r"(to), "l"(&map), "r"(at.x), "r"(at.y), "r"(bar) : "memory");
  while (!done)
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], 0;"
                 "selp.u32 %0, 1, 0, p; }" : "=r"(done) : "r"(bar) : "memory");
  for (int i = 0; i < 32; ++i) out[i] = tile[i / 8][i % 8];
  out[32] = c, out[33] = p.a, out[34] = p.b, out[35] = v.x + v.y + v.z;
}"""


class Pair(ctypes.Structure):
    _fields_ = (("a", ctypes.c_int8), ("b", ctypes.c_double))


@pytest.mark.parametrize("fill", [0, np.nan])
def test_a_char_a_padded_struct_and_a_tma_load(upload, fill):
    host, out = np.arange(160, dtype="f4").reshape(10, 16), upload(np.zeros(36, "f4"))
    tensor_map = kl.TensorMap(upload(host)[:, :14], (4, 8), fill_nan=fill != 0)
    kl.Kernel(TMA, "k")[1, 1](-5, Pair(3, 0.5), tensor_map, (8, 7), (1, 2, 4), out)
    tile = np.pad(host[7:, 8:14], [(0, 1), (0, 2)], constant_values=fill)
    np.testing.assert_array_equal(out.tolist(), [*tile.ravel(), -5, 3, 0.5, 7])


MODULE = """
__constant__ float weights[2];
namespace ns { __device__ int calls; }
extern "C" __global__ void weigh(float* x, int n) { x[n] *= weights[n]; ++ns::calls; }
template <class T> __global__ void shift(T* x, T by) { x[threadIdx.x] += by; ++ns::calls; }
template __global__ void shift(float*, float);
"""


@pytest.mark.parametrize("form", ["source", "cubin", "fatbin", "ptx"])
def test_modules(tmp_path, form):
    if form == "source":
        module = kl.Module(MODULE, ["weigh", "shift<float>"])
    else:
        (tmp_path / "k.cu").write_text(MODULE)
        run(shutil.which("nvcc"), f"-{form}", "-arch=sm_90", "k.cu", "-o", "k.out", cwd=tmp_path)
        module = kl.Module.load(tmp_path / "k.out")
    x = cupy.ones(2, "float32")
    module.set_global("weights", np.array([2, 3], "f4"))
    module["weigh"][1, 1](x, kl.Int32(1))
    module["shift<float>"][1, 1](x, 0.5)
    assert x.tolist() == [1.5, 3]
    assert module.get_global("ns::calls", "int32") == 2
    with pytest.raises(TypeError, match="argument 2 of 2"):
        module["weigh"][1, 1](x, kl.Float64(1))


def test_a_kernel_that_nvcc_compiles():
    source = """#include <vector>
    template <class T> __global__ void fill(T* x, std::vector<int>::size_type n) { *x = n; }"""
    x = torch.zeros(1, device="cuda")
    kl.Kernel(source, "fill", compiler="nvcc")[1, 1](x, 7)
    assert x.item() == 7
