"""Installs as users do it, outside the checkout."""

import shutil
import sys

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


def test_an_install_from_git_works_with_the_newest_wheels(from_git, tmp_path):
    assert run(from_git[0], "-c", PROGRAM, cwd=tmp_path, **CLEAN) == EXPECTED


def test_a_wheel_installs_beside_torchs_cuda_wheels(from_git, tmp_path):
    python = new_environment(tmp_path / "env")
    run(python, "-m", "pip", "install", "-q", "cuda-toolkit[cudart,nvrtc]==13.0.2", **CLEAN)
    before = run(python, "-m", "pip", "freeze", **CLEAN).split()
    run(python, "-m", "pip", "install", "-q", from_git[1], **CLEAN)
    assert set(before) <= set(run(python, "-m", "pip", "freeze", **CLEAN).split())
    assert run(python, "-c", PROGRAM, cwd=tmp_path, **CLEAN) == EXPECTED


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
