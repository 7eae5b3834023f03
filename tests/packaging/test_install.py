"""Installs as users do it, outside the checkout."""

import re
import shutil
import sys
import zipfile

import pytest

from support import BUILD, ROOT, run
from support.driver import PATH

CLEAN = {"PYTHONPATH": None, "CUDA_HOME": None, "LD_LIBRARY_PATH": None, "KERNLET_DRIVER": PATH}
# Unoptimised. The other suites run the build that users get.
QUICK_BUILD = {"SKBUILD_CMAKE_BUILD_TYPE": "None"}

PROGRAM = '''
import sys, kernlet as kl
kernel = kl.Kernel("""
#include <cuda_fp16.h>
#include <cfloat>
#include <cmath>
#include <cstdint>
#include <type_traits>
#include <cub/cub.cuh>
__global__ void k(const __half* x, std::uint8_t* y) {
  __shared__ cub::BlockReduce<float, 64>::TempStorage storage;
  *y = cub::BlockReduce<float, 64>(storage).Sum(std::fmin(float(*x), FLT_MAX));
}""", "k")
kernel[1, 64](kl.empty(1, "float16"), kl.empty(1, "uint8"))
_, nvrtc, headers = kl._core._toolchain()
print(all(path.startswith(sys.prefix) for path in [kl.__file__, nvrtc, *headers]))
print(kernel.compile().signature)
'''
GEMM = """
a = kl.empty((4096, 4096), "bfloat16")
assert "serialized" not in kl.gemm.matmul.compile(a, a, engine="hopper").log
"""
EXPECTED = "True\n('const __half*', 'unsigned char*')\n"


def new_environment(folder):
    run(sys.executable, "-m", "venv", folder)
    return folder / "bin/python"


@pytest.fixture(scope="module")
def from_git(tmp_path_factory):
    """An environment with kernlet installed from a repository of the working tree."""
    folder = tmp_path_factory.mktemp("git")
    repository = folder / "repository"
    unwanted = shutil.ignore_patterns(".*", "build", "__pycache__", "*.so")
    shutil.copytree(ROOT, repository, ignore=unwanted)
    for command in (
        "init -q",
        "add .",
        "-c user.name=test -c user.email=test@example.org commit -qm.",
    ):
        run("git", *command.split(), cwd=repository)
    commit = run("git", "rev-parse", "HEAD", cwd=repository).strip()
    python = new_environment(folder / "env")
    # pip keeps the wheel that it builds for a commit, which saves the next test a build.
    url = f"git+file://{repository}@{commit}"
    keeping = {"PIP_CACHE_DIR": folder / "cache", "PIP_NO_CACHE_DIR": None}
    run(python, "-m", "pip", "install", "-q", url, **QUICK_BUILD, **keeping, **CLEAN)
    shutil.rmtree(repository)
    return python, next((folder / "cache").rglob("kernlet-*.whl"))


@pytest.mark.slow
def test_an_install_from_git_works_with_the_newest_wheels(from_git, tmp_path):
    assert run(from_git[0], "-c", PROGRAM, cwd=tmp_path, **CLEAN) == EXPECTED


@pytest.mark.slow
def test_a_wheel_installs_beside_torchs_cuda_wheels(from_git, tmp_path):
    python = new_environment(tmp_path / "env")
    run(python, "-m", "pip", "install", "-q", "cuda-toolkit[cudart,nvrtc]==13.0.2", **CLEAN)
    before = run(python, "-m", "pip", "freeze", **CLEAN).split()
    run(python, "-m", "pip", "install", "-q", from_git[1], **CLEAN)
    assert set(before) <= set(run(python, "-m", "pip", "freeze", **CLEAN).split())
    assert run(python, "-c", PROGRAM, cwd=tmp_path, **CLEAN) == EXPECTED


@pytest.fixture(scope="module")
def manylinux(tmp_path_factory):
    """The wheel, and the g++ 11 that built it."""
    folder, compilers = tmp_path_factory.mktemp("dist"), BUILD.parent / "manylinux"
    script = ROOT / "tools/build_wheel.py"
    run(
        sys.executable,
        script,
        "--out",
        folder,
        "--compiler-folder",
        compilers,
        **QUICK_BUILD,
        **CLEAN,
    )
    return next(folder.glob("*.whl")), next(compilers.glob("bin/*-g++"))


@pytest.fixture(scope="module")
def beside_cuda_12(manylinux, tmp_path_factory):
    """An environment with the wheels that torch 2.7 for CUDA 12.6 pins, and then kernlet."""
    python = new_environment(tmp_path_factory.mktemp("cuda12"))
    pinned = {f"nvidia-cuda-{name}-cu12==12.6.77" for name in ("nvrtc", "runtime")}
    run(python, "-m", "pip", "install", "-q", *pinned, **CLEAN)
    run(python, "-m", "pip", "install", "-q", manylinux[0], **CLEAN)
    assert pinned <= set(run(python, "-m", "pip", "freeze", **CLEAN).split())
    return python


def test_the_manylinux_wheel_runs_the_demo_with_gxx_11(manylinux, beside_cuda_12, tmp_path):
    wheel, compiler = manylinux
    assert "manylinux_2_28" in wheel.name
    demo = shutil.copytree(ROOT / "examples", tmp_path / "examples") / "demo.py"
    on_cpu = CLEAN | {"KERNLET_DRIVER": "/nonexistent", "KERNLET_CXX": compiler}
    assert "as one kernel, matches NumPy" in run(beside_cuda_12, demo, cwd=tmp_path, **on_cpu)


@pytest.mark.parametrize(("driver", "release"), [(12060, "12.6"), (13000, "13.")])
def test_the_driver_decides_between_cuda_12_and_13(beside_cuda_12, driver, release, tmp_path):
    machine = CLEAN | {"STAND_IN_DRIVER_VERSION": driver}
    assert run(beside_cuda_12, "-c", PROGRAM + GEMM, cwd=tmp_path, **machine) == EXPECTED
    report = run(beside_cuda_12, "-m", "kernlet", "doctor", cwd=tmp_path, **machine)
    assert re.search(rf"CUDA +{release}.* in use, since the driver supports CUDA up to", report)


def test_it_installs_beside_a_torch_that_pins_the_toolkit_of_cuda_12(manylinux, tmp_path):
    python = new_environment(tmp_path / "env")
    pinned = "cuda-toolkit[cudart,nvrtc]==12.8.1"
    run(python, "-m", "pip", "install", "-q", pinned, manylinux[0], **CLEAN)
    machine = CLEAN | {"STAND_IN_DRIVER_VERSION": 12080}
    assert run(python, "-c", PROGRAM + GEMM, cwd=tmp_path, **machine) == EXPECTED


@pytest.mark.parametrize("python", ["3.10", "3.11", "3.12", "3.13"])
def test_the_jax_extra_resolves(manylinux, python, tmp_path):
    with zipfile.ZipFile(manylinux[0]) as wheel:
        (name,) = (name for name in wheel.namelist() if name.endswith("/METADATA"))
        (jax,) = re.findall(r"Requires-Dist: (jax[^;]*);", wheel.read(name).decode())
    options = f"-q --no-deps --only-binary :all: --python-version {python}".split()
    run(sys.executable, "-m", "pip", "download", *options, "-d", tmp_path, jax, **CLEAN)
    assert list(tmp_path.glob("jax-*.whl"))


def test_the_cpp_example_builds_against_the_installed_library(tmp_path):
    run("cmake", "--install", BUILD, "--prefix", tmp_path / "prefix")
    shutil.copytree(ROOT / "examples/cpp", tmp_path / "example")
    run(
        "cmake",
        "-S",
        "example",
        "-B",
        "out",
        f"-DCMAKE_PREFIX_PATH={tmp_path}/prefix",
        cwd=tmp_path,
    )
    run("cmake", "--build", "out", cwd=tmp_path)
    output = run(tmp_path / "out/axpy", KERNLET_DRIVER="/nonexistent")
    assert output == "1000 of 1000 values are 3, on the host\n"
