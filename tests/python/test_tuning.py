"""Tuning's refusals, what it asks of the driver, and the tools that show a kernel's code."""

import shutil

import numpy as np
import pytest

import kernlet as kl
from support import ROOT
from support.arrays import address_of, current_streams, torch_array
from support.driver import pointer_bytes

SOURCE = "__global__ void k(float* x, int i) { x[i + threadIdx.x / 2] = 1; }"
kernel = kl.Kernel(SOURCE, "k")


def tuned():
    return kl.autotune(block=[1, 2, 4])(lambda x, i, *, block: kernel[1, block])


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: kl.autotune(block=64), "Give a list"),
        (lambda: kl.autotune(block=[]), "1 to 1024"),
        (lambda: kl.autotune(a=range(10**12)), "1 to 1024"),
        (lambda: kl.autotune(block=[1, 1])(lambda *, block: None), "block=1 comes twice"),
        (lambda: kl.autotune(a=[1])(lambda self, *, a: None), "is a method"),
        (lambda: kl.autotune(tile=[1])(lambda x: None), "keyword-only parameter"),
        (lambda: kl.autotune(a=[1])(lambda *, a: kernel)(), r"must return kernel\[grid"),
        (lambda: tuned()(np.zeros(2, "f4")), "missing a required argument"),
        (lambda: tuned()(np.zeros(2), 0), "expected float\\*, got a float64"),
        (lambda: tuned()(kl.Pointer(256), 0), "cannot copy that"),
        (lambda: kl.benchmark(kernel), r"Pass kernel\[grid, block\]"),
        (
            lambda: kl.sequence(lambda x: kl.benchmark(kernel[1, 1], x, 0))(torch_array(1)),
            "sequence",
        ),
    ],
)
def test_mistakes(make, words):
    with pytest.raises(kl.Error, match=words):
        make()


def test_an_address_in_a_struct_is_refused():
    source = "struct S { float* p; }; __global__ void k(S s, float* y) { ++*s.p; }"
    x = np.zeros(1, "f4")
    holder = np.array([(x.ctypes.data,)], [("p", "u8")])[0]
    with pytest.raises(kl.ArgumentValueError, match="argument 1 of 2: the struct holds an address"):
        kl.benchmark(kl.Kernel(source, "k")[1, 1], holder, x)
    assert x[0] == 0


def test_another_function_of_one_kernel_has_trials_of_its_own(cache):
    add = kl.Kernel("__global__ void k(int* x) { if (blockIdx.x < 3) x[blockIdx.x] = 1; }", "k")
    right = kl.autotune(step=[1, 2, 3])(lambda x, *, step: add[kl.cdiv(8, step), 1])
    wrong = kl.autotune(step=[1, 2, 3])(lambda x, *, step: add[8 // step, 1])
    right(np.zeros(3, "i4"))
    with pytest.warns(RuntimeWarning, match="drops step=3"):
        wrong(np.zeros(3, "i4"))


def test_under_checking_a_choice_with_a_fault_is_dropped():
    function = tuned()
    with kl.checking():
        function(np.zeros(1, "f4"), 0)
    assert "wrote x[1]" in function.trials[-1].dropped


def test_only_the_last_launch_is_on_the_real_array_and_a_capture_must_be_warm(driver, cache):
    function, x = tuned(), torch_array(8)
    current_streams["torch", 0] = stream = driver.new_stream(0)
    function(x, 0)
    *trials, last = driver.calls("launch")
    real = pointer_bytes(address_of(x))
    assert (last.parameters[0], last.block[0]) == (real, function.best["block"])
    assert {call.stream for call in trials} == {stream}
    assert real not in [call.parameters[0] for call in trials]
    driver.set_capturing(stream, True)
    function(x, 0)
    assert driver.launch().block == last.block
    with pytest.raises(kl.ArgumentValueError, match="before the capture"):
        function(torch_array(80), 0)
    driver.set_capturing(stream, False)


def test_trials_of_version_1_are_used(driver, cache):
    shutil.copytree(ROOT / "tests/stored/autotuned_1", cache)
    function = tuned()
    function(torch_array(8), 0)
    assert driver.launch().block[0] == function.best["block"]
    assert len(function.trials) == 3


@pytest.mark.parametrize(
    ("block", "shared_bytes", "limit"),
    [(256, 0, "threads"), (32, 0, "blocks"), (256, 99000, "shared memory")],
)
def test_occupancy(driver, block, shared_bytes, limit):
    found = kernel.configure(0, block, shared_bytes=shared_bytes).occupancy(torch_array(1), 0)
    assert (found.limit, found.fraction) == (limit, found.blocks * block / 2048)
    assert driver.calls("launch") == []
    with pytest.raises(kl.ArgumentValueError, match="Pass GPU arrays"):
        kernel[1, 1].occupancy(np.zeros(1, "f4"), 0)


@pytest.mark.parametrize("compiler", ["nvrtc", "nvcc"])
def test_ptx_and_sass(compiler):
    source = SOURCE + "__global__ void other(int* x) { atomicAdd(x, 1); }"
    compiled = kl.Kernel(source, "k", compiler=compiler).compile(arch="sm_90a")
    assert f".entry {compiled.symbol}(" in compiled.ptx
    assert ("STG" in compiled.sass, "RED" in compiled.sass) == (True, False)


@pytest.mark.parametrize("compiler", ["nvrtc", "nvcc"])
def test_line_tables_name_a_file_with_the_source(compiler, cache):
    compiled = kl.Kernel(SOURCE, "k", compiler=compiler, options=["-lineinfo"]).compile(
        arch="sm_90a"
    )
    (file,) = cache.glob("*/*.cu")
    assert file.read_text() == SOURCE
    assert f'"{file}"' in compiled.ptx
    assert file.name.encode() in compiled.binary
    with pytest.raises(kl.CompileError, match=r"(?m)^kernel.cu\(1\): error"):
        kl.Kernel(SOURCE + "?", "k", compiler=compiler, options=["-lineinfo"]).compile(
            arch="sm_90a"
        )
    kl.cache.clear()
    assert not file.exists()


def test_the_cpu_has_no_ptx():
    with pytest.raises(kl.ArgumentValueError, match='arch="sm_90a"'):
        _ = kernel.compile(arch="host").ptx
