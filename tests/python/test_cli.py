import os
import re
import subprocess
import sys

import numpy as np
import pytest

import kernlet as kl
from support.cache import NO_COMPILERS, build

pytestmark = pytest.mark.usefixtures("cache")
SOURCE = """
template <class T, int N = 8> __global__ void k(T a, T* x, int n) {
  __shared__ volatile char s[N * SCALE];
  s[n] = a;
  *x = s[1];
}"""


def kernlet(*words, status=0, **variables):
    command = [sys.executable, "-m", "kernlet", *map(str, words)]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout + done.stderr


@pytest.fixture
def path(tmp_path):
    (tmp_path / "k.cu").write_text(SOURCE)
    return tmp_path / "k.cu"


def test_compile_reports_and_fills_the_cache(path):
    output = kernlet("compile", path, "k<float>", "--arch=sm_80", "--arch=sm_90a", "-DSCALE=2")
    registers = r"  registers +[1-9]\d*\n  shared memory +16 bytes\n.*\n  spills +0 bytes"
    assert re.search(rf"k<float>\(float, float\*, int\) for sm_90a\n{registers}", output)
    for name in ("k<float>", "k"):
        kernel = kl.Kernel.from_file(path, name, defines={"SCALE": 2})
        assert build(kernel, 2.0, np.ones(1, np.float32), 1, arch="sm_80")[1] == 0
    assert build(kernel.specialize(np.float32), 2.0, np.ones(1, "f"), 1, arch="sm_80")[1] == 0


@pytest.mark.parametrize("setting", [{"KERNLET_CACHE_SIZE": "0"}, {"KERNLET_CACHE_DIR": "/proc/x"}])
def test_compile_fails_if_nothing_is_kept(path, setting):
    assert next(iter(setting)) in kernlet("compile", path, "k<int>", "-DSCALE", status=1, **setting)


def test_compile_deduces_from_examples(path):
    words = ("--arch", "sm_80", "-D", "SCALE", "--specialize", "auto, 32")
    assert "32 bytes" in kernlet("compile", path, "k", *words, "--args", "2, int8[], int32")
    kernel = kl.Kernel.from_file(path, "k", defines={"SCALE": 1}).specialize(kl.auto, 32)
    assert build(kernel, 2, np.ones(1, np.int8), 1, arch="sm_80")[1] == 0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["k<int>"], r"k\.cu\(3\): error.*SCALE"),
        (["k", "-DSCALE"], "--args"),
        (["k", "-DSCALE", "--args", "flaot32[]"], "no example argument"),
        (["k<int>", "--arch", "sm_12"], "no target 'sm_12'"),
    ],
)
def test_compile_errors(path, words, message):
    assert re.search(message, kernlet("compile", path, *words, status=1))


def test_cache_list_and_clear(cache):
    assert kernlet("cache", "list") == f"{cache}: 0 entries, 0 bytes of 2 GiB\n"
    build(kl.Kernel(SOURCE, "k<int>", defines={"SCALE": 1}))
    assert re.fullmatch(
        r"\w{12} .* KiB  k<int> for sm_90a\n.*1 entry.*\n", kernlet("cache", "list")
    )
    assert kernlet("cache", "clear") == f"Removed 1 entry from {cache}\n"
    assert kl.cache.entries() == []


def test_doctor(cache):
    output = kernlet("doctor")
    assert re.search(r"(?s)CUDA 13.*Stand-in 0, sm_90a.*NVRTC +13.*cccl.*ok +on CPU", output)
    assert not cache.exists()
    nothing = {"KERNLET_DRIVER": "/nonexistent", "KERNLET_CACHE_DIR": "/dev/null/x", **NO_COMPILERS}
    output = kernlet("doctor", status=1, **nothing)
    assert output.count("FAILED") == 4
    assert re.search(r"(?s)580.*pip install.*apt install g\+\+.*KERNLET_CACHE_DIR", output)
