"""What is dropped gives its memory back, but not while it may be in use."""

import gc
from pathlib import Path

import numpy as np
import pytest

import kernlet as kl
from kernlet import gemm
from support import resident_bytes
from support.arrays import cupy_array

PLAIN = '#include <cstdio>\n__global__ void k(float* x) { if (!x) printf("null"); }'
COUNTER = "__device__ int count; __global__ void k(float* x) { *x = ++count; }"


def mappings():
    return len(Path("/proc/self/maps").read_text().splitlines())


@pytest.mark.parametrize("source", [PLAIN, COUNTER])
@pytest.mark.parametrize("on_gpu", [False, True])
def test_kernels_and_modules_that_are_dropped_leave_no_growth(driver, source, on_gpu):
    driver.set_logging(False)
    x = cupy_array(1) if on_gpu else np.zeros(1, "f4")

    def use(times):
        for _ in range(times):
            kl.Kernel(source, "k")[1, 1](x)
            kl.Module(source, ["k"])["k"][1, 1](x)
        gc.collect()
        return mappings(), driver.live_libraries(), resident_bytes()

    before, after = use(3), use(15)
    assert after[0] <= before[0] + 2
    assert after[1] == before[1]
    assert after[2] - before[2] < 4 << 20


def test_fused_functions_that_are_dropped_leave_no_growth():
    a = np.ones((2, 2), "f4")

    def use(times):
        for _ in range(times):
            assert gemm.fused(lambda acc: acc + 1)(a, a)[0, 0] == 3
        gc.collect()
        return mappings()

    assert use(2) + 2 >= use(6)


def test_the_same_binary_is_loaded_once(driver):
    source = PLAIN + "__global__ void unlike_any_other() {}"
    kept = kl.Kernel(source, "k")
    kept[1, 1](cupy_array(1))
    for _ in range(3):
        kl.Kernel(source, "k")[1, 1](cupy_array(1))
    assert len(driver.calls("load")) == 1


def test_the_same_library_for_the_cpu_is_loaded_once():
    def launched():
        kernel = kl.Kernel(PLAIN, "k")
        kernel[1, 1](np.zeros(1, "f4"))
        return kernel, mappings()

    assert len({count for _, count in [launched() for _ in range(4)][1:]}) == 1


def test_kernels_of_one_binary_never_lower_its_shared_memory(driver):
    first, second = (kl.Kernel(PLAIN + "struct Unused;", "k") for _ in range(2))
    for kernel, size in [(first, 0), (second, 100_000), (first, 60_000), (second, 100_000)]:
        kernel.configure(1, 1, shared_bytes=size)(cupy_array(1))
        assert driver.launch().shared == size


@pytest.mark.parametrize("declaration", ["__device__ int n;", "__constant__ int n;"])
@pytest.mark.parametrize("device", [0, "cpu"])
def test_equal_modules_keep_their_own_variables(driver, declaration, device):
    source = declaration + "__global__ void k(int* x) { *x = n; }"
    first, second = kl.Module(source, ["k"]), kl.Module(source, ["k"])
    first.set_global("n", 7, device=device)
    assert second.get_global("n", device=device) == 0


def test_equal_kernels_keep_their_own_statics():
    source, x = "__global__ void k(float* x) { static int n; *x = ++n; }", np.zeros(1, "f4")
    kernels = [kl.Kernel(source, "k") for _ in range(2)]
    for kernel in kernels:
        kernel[1, 1](x)
    assert x[0] == 1


def test_a_captured_graph_keeps_its_kernel_loaded(driver):
    gc.collect()
    driver.destroy_captured_graphs()
    kl.synchronize()
    stream, kernel = driver.new_stream(0), kl.Kernel(COUNTER, "k")
    kernel.compile(arch="sm_90a")
    before = driver.live_libraries()
    driver.set_capturing(stream, True)
    kernel.configure(1, 1, stream=stream)(cupy_array(1))
    driver.set_capturing(stream, False)
    del kernel
    kl.synchronize()
    assert driver.live_libraries() == before + 1
    driver.destroy_captured_graphs()
    kl.synchronize()
    assert driver.live_libraries() == before


def test_what_is_dropped_during_a_capture_does_not_spoil_it(driver):
    x, launchers = kl.empty(1, "float32"), [kl.Kernel(COUNTER, "k")[1, 1]]
    sequence = kl.sequence(lambda x: launchers[0](x))
    sequence(x)
    stream, graphs = driver.new_stream(0), driver.live_graphs()
    driver.set_capturing(stream, True)
    launchers.clear()
    del x, sequence
    driver.set_capturing(stream, False)
    assert driver.live_graphs() < graphs
    assert driver.calls("spoils_capture") == []
