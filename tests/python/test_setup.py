"""Machines that lack something. Each test has a process of its own."""

import re
import sys

import pytest

from support import ROOT, readme_example, run, run_python
from support.driver import PATH

NO_DRIVER = {"KERNLET_DRIVER": "/nonexistent/libcuda.so.1"}


def test_nothing_before_a_launch_initialises_cuda_or_imports_a_library():
    output = run_python(f"""
        import ctypes, os, sys, kernlet
        kernel = kernlet.Kernel("__global__ void k() {{}}", "k")
        launch = kernel.configure(1, 1, device=0, stream=0)
        kernel.compile(arch="sm_90a")
        print("stand_in" in open("/proc/self/maps").read(), flush=True)
        print(sorted({{"torch", "cupy", "jax", "numba"}} & set(sys.modules)), flush=True)
        if os.fork() == 0:
            launch()
            os._exit(7 if ctypes.CDLL("{PATH}").stand_in_initialised() & 1 else 1)
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """)
    assert output.split() == ["False", "[]", "7"]


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        (NO_DRIVER, "No NVIDIA driver.*/nonexistent.*Install"),
        ({"STAND_IN_DRIVER_VERSION": 12020}, "supports CUDA 12.2.*580"),
        ({"STAND_IN_NO_DEVICE": 1}, "CUDA_ERROR_NO_DEVICE.*CUDA_VISIBLE_DEVICES"),
    ],
)
def test_without_a_gpu(variables, words):
    code = """
        import kernlet
        kernlet.synchronize()
        kernel = kernlet.Kernel("__global__ void k(int) {}", "k")
        print(kernlet.gpu_count(), kernel.compile(arch="sm_89").signature)
        try:
            kernel.configure(1, 1, device=0)(1)
        except kernlet.SetupError as error:
            print(error)
    """
    assert re.match(rf"0 \('int',\)\n.*{words}", run_python(code, **variables))


def test_a_driver_for_cuda_12_names_the_compiler_that_it_needs():
    code = """
        import kernlet
        try:
            kernlet.Kernel("__global__ void k() {}", "k").configure(1, 1, device=0)()
        except kernlet.SetupError as error:
            print(error)
    """
    output = run_python(code, STAND_IN_DRIVER_VERSION=12080, KERNLET_CUDA_VERSION=13)
    assert re.search(r"by CUDA 13.*supports CUDA 12.8.*580.*pip install .*==12", output)


def test_without_a_compiler(tmp_path, cache):
    code = """
        import kernlet
        try:
            kernlet.Kernel("__global__ void k() {}", "k").compile(arch="sm_90a")
        except kernlet.SetupError as error:
            print(error)
    """
    output = run_python(code, KERNLET_CUDA_HOME=tmp_path)
    assert re.search(rf"(?s)NVRTC.*{tmp_path}.*pip install", output)


def test_the_readmes_first_example():
    names = {}
    exec(readme_example(), names)
    assert (names["y"] == 3).all()


def test_the_demo_without_a_gpu():
    output = run(sys.executable, ROOT / "examples/demo.py", **NO_DRIVER)
    assert output.startswith("Running on the CPU")
    assert "block sums match NumPy" in output
    assert "as one kernel, matches NumPy" in output
    assert "ArgumentTypeError" in output
