"""Tests of checking on a GPU, for a real one and for the stand-in with its PTX interpreter."""

from types import SimpleNamespace

import numpy as np
import pytest

import kernlet as kl
from support.checking import POKE, POKE_FAULTS, fault_of, run_cleanly


def part(array, start, stop):
    """Of a DeviceArray of one axis."""
    dtype = np.dtype(array.dtype)
    data = (array.ptr + start * dtype.itemsize, False)
    interface = {"shape": (stop - start,), "typestr": dtype.str, "data": data, "version": 3}
    return SimpleNamespace(__cuda_array_interface__=interface)


def zeros(count, dtype="f4"):
    return kl.to_device(np.zeros(count, dtype))


class TestCheckingOnGpu:
    @pytest.mark.parametrize("compiler", ["nvrtc", "nvcc"])
    def test_an_overrun_is_named_and_not_made(self, compiler):
        source = """__global__ void fill(float* x, float* y, int n) {
          int i = blockIdx.x * blockDim.x + threadIdx.x;
          if (i <= n) x[i] = 1; }"""
        fill, memory = kl.Kernel(source, "fill", compiler=compiler), zeros(16)
        assert str(fault_of(fill[3, 4], part(memory, 0, 8), part(memory, 8, 16), 8)) == (
            "fill, line 3: thread (0, 0, 0) of block (2, 0, 0) wrote x[8], but x (argument 1) has "
            "8 items."
        )
        assert memory.to_numpy().tolist() == 8 * [1] + 8 * [0]
        run_cleanly(fill[4, 4], memory, None, 15)
        assert memory.to_numpy().all()
        assert "wrote the address 0x0" in str(fault_of(fill[1, 1], None, memory, 0))

    @pytest.mark.parametrize(("what", "i", "kind", "words"), POKE_FAULTS)
    def test_each_kind_of_fault(self, what, i, kind, words):
        memory = zeros(16)
        error = fault_of(POKE, part(memory, 0, 8), part(memory, 8, 15), what, i, zeros(1))
        assert (error.kind, error.line) == (kind, 6 + what)
        assert words in str(error)
        assert not memory.to_numpy().any()

    def test_a_pointer_keeps_its_origin_through_arithmetic(self):
        source = """__global__ void k(int* a, int* b, int pick, int n) {
          __shared__ int s[4];
          int* p = pick == 0 ? a : pick == 1 ? b : s;
          int* end = (int*)((size_t)(p + n) & ~size_t(3));
          for (int* q = p; q != end; ++q) *q = n;
          b[(a + pick) - a] += s[0] != -1; }"""
        launch, memory = kl.Kernel(source, "k")[1, 1], zeros(8, "i4")
        a, b = part(memory, 0, 4), part(memory, 4, 8)
        for pick, name in enumerate("abs"):
            run_cleanly(launch, a, b, pick, 4)
            assert f"wrote {name}[4]" in str(fault_of(launch, a, b, pick, 5))

    def test_a_view_in_a_function_of_a_header(self, tmp_path):
        (tmp_path / "put.cuh").write_text(
            "template <class T>\n__device__ void put(T& x) { x = 1; }"
        )
        (tmp_path / "k.cu").write_text("""#include <kernlet/view.cuh>
        #include "put.cuh"
        template <class T> __global__ void k(kernlet::View<T, 2> tile, int row) {
          put(tile(row, threadIdx.x)); }""")
        launch, x = kl.Kernel.from_file(tmp_path / "k.cu", "k")[1, 3], zeros((2, 3), "i2")
        run_cleanly(launch, x, 1)
        message = str(fault_of(launch, x, 2))
        assert message.startswith("k<short>, line 2 of put.cuh, called from line 4: ")
        assert x.to_numpy().tolist() == [[0, 0, 0], [1, 1, 1]]

    def test_a_list_of_arrays_and_its_table(self):
        source = "__global__ void k(float* const* xs, int a, int b) { xs[a][b] = 1; }"
        launch, x = kl.Kernel(source, "k")[1, 1], zeros(4)
        xs = [part(x, 0, 2), part(x, 2, 4)]
        run_cleanly(launch, xs, 1, 1)
        assert "wrote xs[0][2], but xs[0] (argument 1)" in str(fault_of(launch, xs, 0, 2))
        assert "read xs[2], but xs (argument 1) has 2" in str(fault_of(launch, xs, 2, 0))
        assert x.to_numpy().tolist() == [0, 0, 0, 1]

    def test_a_table_that_the_kernel_changes(self):
        source = "__global__ void swap(float** xs, int a) { xs[a] = xs[1]; xs[0][1] = 1; }"
        x = zeros(4)
        with pytest.warns(RuntimeWarning, match="cannot be followed"), kl.checking():
            kl.Kernel(source, "swap")[1, 1]([part(x, 0, 2), part(x, 2, 4)], 0)
        assert x.to_numpy().tolist() == [0, 0, 0, 1]

    def test_a_widened_load_needs_only_the_bytes_that_it_uses(self):
        source = r"""__global__ void k(const int* x, int* out) {
          int a, b, c, d;
          asm(".pragma \"used_bytes_mask 4095\"; ld.global.v4.u32 {%0, %1, %2, %3}, [%4];"
              : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "l"(__cvta_generic_to_global(x)));
          *out = a + b + c; }"""
        launch, x, out = kl.Kernel(source, "k")[1, 1], zeros(4, "i4"), zeros(1, "i4")
        run_cleanly(launch, part(x, 0, 3), out)
        assert "read x[2]" in str(fault_of(launch, part(x, 0, 2), out))

    @pytest.mark.parametrize(("name", "first"), [("stores", ""), ("starts", "= a")])
    def test_a_kernel_that_keeps_a_variables_address_runs_plainly(self, name, first):
        body = "*p = 1;" if first else "p = a;"
        source = f"__device__ int a[2], *p {first}; __global__ void {name}() {{ {body} }}"
        with pytest.warns(RuntimeWarning, match="keeps the address"), kl.checking():
            kl.Kernel(source, name).configure(1, 1, device=0)()

    def test_variables_are_checked_and_keep_their_values(self):
        source = """__device__ int counts[2]; __constant__ int steps[3];
        static __device__ int calls;
        __global__ void k(int i, int j, int n) {
          volatile int own[4];
          own[n] = steps[j];
          counts[i] += own[n] + calls++; }"""
        module = kl.Module(source, ["k"])
        module.set_global("steps", np.array([1, 10, 100], "i4"))
        launch = module["k"].configure(1, 1, device=0)
        for j in 1, 2:
            run_cleanly(launch, 1, j, 0)
        assert module.get_global("counts").tolist() == [0, 111]
        assert "but the variable counts has 2 items" in str(fault_of(launch, 2, 0, 0))
        assert "read steps[3]" in str(fault_of(launch, 0, 3, 0))
        assert "stack frame" in str(fault_of(launch, 0, 0, 400))

    def test_an_asynchronous_copy_reads_only_what_it_is_told_to(self):
        source = """__global__ void k(const int* x, int i, int bytes, int* out) {
          __shared__ __align__(16) int s[4];
          asm volatile("{ .reg .u64 wide; .reg .u32 to; cvta.to.shared.u64 wide, %0;"
                       "cvt.u32.u64 to, wide;"
                       "cp.async.cg.shared.global [to], [%1], 16, %2; cp.async.wait_all; }"
                       :: "l"(s), "l"(x + i), "r"(bytes) : "memory");
          *out = s[0]; }"""
        launch, x, out = kl.Kernel(source, "k")[1, 1], zeros(5, "i4"), zeros(1, "i4")
        for i, size in (0, 16), (4, 4), (400, 0):
            run_cleanly(launch, x, i, size, out)
        assert "read x[5]" in str(fault_of(launch, x, 4, 8, out))

    def test_a_loop_that_only_a_bad_read_could_end_does(self):
        source = "__global__ void k(const int* x, int* n) { int i = 0; while (!x[i]) ++i; *n = i; }"
        launch = kl.Kernel(source, "k")[1, 1]
        assert "read x[3]" in str(fault_of(launch, zeros(3, "i4"), zeros(1, "i4")))

    def test_what_cannot_be_followed_says_so_once(self):
        source = """__device__ __noinline__ void put(int* p, int i) { p[i] = 1; }
        __global__ void far(int* x, int i) { put(x, i); }"""
        launch, x = kl.Kernel(source, "far")[1, 1], zeros(2, "i4")
        for array, words in (x, "cannot be followed"), (kl.Pointer(x), "through a Pointer"):
            with pytest.warns(RuntimeWarning, match=words), kl.checking():
                launch(array, 1)
            run_cleanly(launch, array, 1)
        assert "in none of its arrays" in str(fault_of(launch, x, 2))
        assert x.to_numpy().tolist() == [0, 1]
