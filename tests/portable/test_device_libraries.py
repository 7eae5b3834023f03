"""NVIDIA's device libraries. Each source is also compiled for a GPU, so that it is real CUDA."""

import statistics

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kernlet as kl

random = np.random.default_rng(0)


@pytest.fixture
def launch(run):
    def launch(headers, text, block, *arguments):
        kernel = kl.Kernel("".join(f"#include <{h}>\n" for h in headers.split()) + text, "k")
        kernel.compile(*arguments, arch="sm_90a")
        run(kernel[1, block], *arguments)

    return launch


def test_complex_numbers(launch):
    text = """__global__ void k(cuComplex* a, thrust::complex<double>* b, thrust::complex<float> c,
                                cuda::std::complex<float>* d, cuDoubleComplex e) {
      const cuComplex i = make_cuComplex(0, 1);
      a[0] = cuCmulf(i, i), a[1] = cuComplexDoubleToFloat(e);
      b[0] = thrust::exp(b[0]) * c + 1.f;
      d[0] *= d[0]; }"""
    a, b, d = np.zeros(2, "c8"), np.array([1 + 2j]), np.array([1 + 1j], "c8")
    launch("cuda/std/complex cuComplex.h thrust/complex.h", text, 1, a, b, 2j, d, 3 - 4j)
    assert_allclose([*a, *b, *d], [-1, 3 - 4j, np.exp(1 + 2j) * 2j + 1, 2j])


def test_a_template_over_thrusts_complex(launch):
    text = "template <class T> __global__ void k(thrust::complex<T>* z) { *z = conj(*z); }"
    z = np.array([1 + 2j], "c8")
    launch("thrust/complex.h", text, 1, z)
    assert z[0] == 1 - 2j


def test_curand(launch):
    text = """__global__ void k(unsigned* bits, float* normal, float* quasi) {
      curandStatePhilox4_32_10_t philox;
      curand_init(0, 0, 0, &philox);
      if (threadIdx.x == 0) *reinterpret_cast<uint4*>(bits) = curand4(&philox);
      curandState state;
      curand_init(7, threadIdx.x, 0, &state);
      for (int i = 0; i < 100; ++i) normal[100 * threadIdx.x + i] = curand_normal(&state);
      unsigned directions[32];
      for (int i = 0; i < 32; ++i) directions[i] = 0x80000000u >> i;
      curandStateSobol32 sobol;
      curand_init(directions, 2, &sobol);
      *quasi = curand_normal(&sobol); }"""
    bits, normal, quasi = np.zeros(4, "u4"), np.zeros(6400, "f4"), np.zeros(1, "f4")
    launch("curand_kernel.h", text, 64, bits, normal, quasi)
    # Philox4x32-10's published answer for a counter and a key of zero.
    assert bits.tolist() == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    assert_allclose([normal.mean(), normal.std(), len(set(normal))], [0, 1, 6400], 1e-3, 0.05)
    assert_allclose(quasi, statistics.NormalDist().inv_cdf(0.75), 1e-5)


def test_inverse_error_functions_and_clocks(launch):
    text = """__global__ void k(const double* p, double* out) {
      const long long before = clock64(); const auto ticks = clock();
      double* row = out + 4 * threadIdx.x; const double x = p[threadIdx.x];
      row[0] = normcdfinv(x), row[1] = erf(erfinv(x)), row[2] = erfc(erfcinv(x));
      row[3] = clock64() >= before && clock() >= ticks; }"""
    p, out = np.array([1e-300, 1e-9, 0.01, 0.3, 0.5, 0.7, 0.999]), np.zeros((7, 4))
    launch("", text, 7, p, out)
    assert_allclose(out[:, 0], [statistics.NormalDist().inv_cdf(x) for x in p], 1e-12, 1e-15)
    assert_allclose(out[:, 1:], np.stack([p, p, p**0], 1), 1e-11)


def test_cubs_block_collectives(launch):
    text = """struct Running {
      int total;
      __device__ int operator()(int sum) { const int old = total; total += sum; return old; } };
    __global__ void k(const int* x, int* out, int* totals) {
      using Load = cub::BlockLoad<int, 48, 3, cub::BLOCK_LOAD_DIRECT, 2>;
      using Store = cub::BlockStore<int, 48, 3, cub::BLOCK_STORE_DIRECT, 2>;
      using Scan = cub::BlockScan<int, 48, cub::BLOCK_SCAN_RAKING, 2>;
      using Reduce = cub::BlockReduce<int, 48, cub::BLOCK_REDUCE_WARP_REDUCTIONS, 2>;
      using Pair = cub::KeyValuePair<int, int>;
      using Best = cub::BlockReduce<Pair, 48, cub::BLOCK_REDUCE_WARP_REDUCTIONS, 2>;
      __shared__ union {
        Load::TempStorage load; Store::TempStorage store; Scan::TempStorage scan;
        Reduce::TempStorage reduce; Best::TempStorage best; } s;
      const int t = threadIdx.y * 48 + threadIdx.x;
      int v[3], w[3], found[4];
      Running running{1000};
      Load(s.load).Load(x, v, 280, 0); __syncthreads();
      for (int row = 0; row < 4; ++row) {
        if (row == 0) Scan(s.scan).InclusiveSum(v, w, found[0]);
        if (row == 1) Scan(s.scan).ExclusiveScan(v, w, 5, cuda::maximum<>{});
        if (row > 1) Scan(s.scan).ExclusiveSum(v, w, running);
        __syncthreads();
        Store(s.store).Store(out + 280 * row, w, 280); __syncthreads();
      }
      found[1] = Reduce(s.reduce).Sum(v); __syncthreads();
      found[2] = Reduce(s.reduce).Reduce(v[0], cuda::std::plus<>{}, 50); __syncthreads();
      found[3] = Best(s.best).Reduce(Pair(t, v[1]), cub::ArgMax()).key;
      for (int i = 0; t == 0 && i < 4; ++i) totals[i] = found[i]; }"""
    x, out, totals = random.integers(-9, 99, 280, "i4"), np.zeros((4, 280), "i4"), np.zeros(4, "i4")
    launch("cub/cub.cuh", text, (48, 2), x, out, totals)
    before = 1000 + x.cumsum() - x
    highest = np.maximum.accumulate([5, *x[:-1]])
    assert_array_equal(out, [x.cumsum(), highest, before, before + x.sum()])
    assert totals.tolist() == [x.sum(), x.sum(), x[:150:3].sum(), x[1::3].argmax()]


def test_cubs_warp_collectives(launch):
    text = """__global__ void k(const float* x, float* out) {
      __shared__ cub::WarpReduce<float>::TempStorage reduce[2];
      __shared__ cub::WarpScan<float, 8>::TempStorage scan[8];
      const int t = threadIdx.x;
      const float sum = cub::WarpReduce<float>(reduce[t / 32]).Sum(x[t]);
      out[t] = t % 32 ? 0 : sum;
      cub::WarpScan<float, 8>(scan[t / 8]).ExclusiveSum(x[t], out[64 + t], out[128 + t]);
      out[192 + t] = cub::WarpScan<float, 8>(scan[t / 8]).Broadcast(x[t], 3); }"""
    x, out = random.integers(9, size=(8, 8)).astype("f4"), np.zeros((4, 8, 8), "f4")
    launch("cub/warp/warp_reduce.cuh cub/warp/warp_scan.cuh", text, 64, x, out)
    assert_array_equal(out[0, ::4, 0], x.reshape(2, 32).sum(1))
    assert_array_equal(out[1:], np.broadcast_arrays(x.cumsum(1) - x, x.sum(1)[:, None], x[:, 3:4]))


@pytest.mark.parametrize(
    ("size", "item", "dtypes", "layouts"),
    [
        ((16, 16, 16), "half", ("f2", "f4"), ("row", "col")),
        ((32, 8, 16), "half", ("f2", "f2"), ("col", "row")),
        ((8, 32, 16), "__nv_bfloat16", (ml_dtypes.bfloat16, "f4"), ("row", "row")),
        ((16, 16, 16), "signed char", ("i1", "i4"), ("row", "col")),
        ((16, 16, 8), "wmma::precision::tf32", ("f4", "f4"), ("col", "col")),
        ((8, 8, 4), "double", ("f8", "f8"), ("row", "col")),
    ],
)
def test_wmma(launch, size, item, dtypes, layouts):
    (m, n, k), shape = size, ", ".join(map(str, size))
    text = f"""using namespace nvcuda;
    template <class T, class C> __global__ void k(const T* a, const T* b, C* c) {{
      wmma::fragment<wmma::matrix_a, {shape}, {item}, wmma::{layouts[0]}_major> left;
      wmma::fragment<wmma::matrix_b, {shape}, {item}, wmma::{layouts[1]}_major> right;
      wmma::fragment<wmma::accumulator, {shape}, C> sum;
      const int at = threadIdx.x / 32 * 1024;
      wmma::load_matrix_sync(left, a + at, 32);
      wmma::load_matrix_sync(right, b + at, 32);
      wmma::load_matrix_sync(sum, c + at, 32, wmma::mem_row_major);
      wmma::mma_sync(sum, left, right, sum);
      for (int i = 0; i < sum.num_elements; ++i) sum.x[i] += C(1);
      wmma::store_matrix_sync(c + at, sum, 32, wmma::mem_row_major); }}"""
    a, b, c = (random.integers(-3, 4, (2, 32, 32)).astype(d) for d in (dtypes[0], *dtypes))
    left, right = (x.swapaxes(1, 2) if how == "col" else x for x, how in zip((a, b), layouts))  # noqa: B905
    expected = c.astype("f8")
    expected[:, :m, :n] += left[:, :m, :k].astype("f8") @ right[:, :k, :n].astype("f8") + 1
    launch("cuda_bf16.h mma.h", text, 64, a, b, c)
    assert_array_equal(c, expected)


@pytest.mark.parametrize("kind", ["e4m3fn", "e5m2"])
def test_fp8_storage(launch, kind):
    text = f"""constexpr auto kind = __NV_{kind[:4].upper()};
    using Four = __nv_fp8x4_{kind[:4]};
    __global__ void k(const float* x, float* values, unsigned char* codes, float4* rounded) {{
      const int t = threadIdx.x;
      values[t] = __half2float(__nv_cvt_fp8_to_halfraw(t, kind));
      codes[t] = __nv_cvt_float_to_fp8(x[t], __NV_SATFINITE, kind);
      codes[256 + t] = __nv_cvt_float2_to_fp8x2(make_float2(0, x[t]), __NV_NOSAT, kind) >> 8;
      if (t < 64) rounded[t] = Four(reinterpret_cast<const float4*>(x)[t]).operator float4(); }}"""
    dtype = getattr(ml_dtypes, f"float8_{kind}")
    x = (random.standard_normal(256) * 10 ** random.uniform(-4, 6, 256)).astype("f4")
    values, codes, rounded = np.zeros(256, "f4"), np.zeros((2, 256), "u1"), np.zeros(256, "f4")
    launch("cuda_fp8.h", text, 256, x, values, codes, rounded)
    largest = float(ml_dtypes.finfo(dtype).max)
    saturated = x.clip(-largest, largest).astype(dtype).astype("f4")
    assert_array_equal(values, np.arange(256, dtype="u1").view(dtype).astype("f4"))
    assert_array_equal(codes.view(dtype).astype("f4"), [saturated, x.astype(dtype).astype("f4")])
    assert_array_equal(rounded, saturated)


def test_libcudacxxs_atomics(launch):
    text = """__global__ void k(int* x) {
      cuda::atomic_ref<int, cuda::thread_scope_device>(*x).fetch_add(cuda::ceil_div(5, 2)); }"""
    x = np.zeros(1, "i4")
    launch("cuda/atomic cuda/cmath", text, 50, x)
    assert x[0] == 150
