"""Kernel(compiler="nvcc"). CUTLASS's libraries go the same way."""

import contextlib
import os
import pickle
import pty
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import kernlet as kl
from support import run_python
from support.arrays import torch_array
from support.cache import NO_COMPILERS, build

SOURCE = """
#include <vector>
#include "factor.h"
template <class T> __global__ void scale(const T* x, T* y, std::vector<int>::size_type n) {
  if (threadIdx.x < n) y[threadIdx.x] = kFactor * OFFSET * x[threadIdx.x];
}"""
COMPILE = """
import kernlet as kl
try:
    kl.Kernel("__global__ void k() {}", "k", compiler="nvcc").compile(arch="sm_90a")
except kl.SetupError as error:
    print(error)
"""


def test_host_headers_templates_and_the_cache(tmp_path, driver):
    folder = tmp_path / "a, $(b) é"
    folder.mkdir()
    (folder / "factor.h").write_text("constexpr int kFactor = 2;")
    kernel = kl.Kernel(
        SOURCE, "scale", compiler="nvcc", include_dirs=[folder], defines={"OFFSET": 3}
    )
    x = torch_array(4)
    kernel[1, 4](x, x, 4)
    assert driver.launch().parameters[2] == (4).to_bytes(8, "little")
    compiled = kernel.compile(x, x, 4)
    assert compiled.signature == ("const float*", "float*", "unsigned long")
    assert compiled.registers > 0
    again, compiles = build(pickle.loads(pickle.dumps(kernel)), x, x, 4, arch=compiled.arch)
    assert (again.binary, compiles) == (compiled.binary, 0)
    with pytest.raises(kl.ArgumentOverflowError, match="argument 3"):
        kernel[1, 4](x, x, -1)


def test_diagnostics_have_the_users_line_numbers():
    kernel = kl.Kernel("\n\n__global__ void k() { missing(); }", "k", compiler="nvcc")
    with pytest.raises(kl.CompileError, match=r'\(3\): error: identifier "missing"') as caught:
        kernel.compile(arch="sm_90a")
    assert "missing" in caught.value.log


def test_unknown_compilers_and_targets():
    with pytest.raises(kl.ArgumentValueError, match="nvrtc.*nvcc"):
        kl.Kernel("", "k", compiler="clang")
    with pytest.raises(kl.ArgumentValueError, match="no target 'sm_91'"):
        kl.Kernel("__global__ void k() {}", "k", compiler="nvcc").compile(arch="sm_91")


def test_no_nvcc(cache):
    output = run_python(COMPILE, KERNLET_CUDA_HOME=NO_COMPILERS["KERNLET_CUDA_HOME"])
    assert "nvcc 13 was not found" in output
    assert 'pip install "kernlet[cutlass]"' in output


def test_progress_shows_on_a_terminal_and_ctrl_c_ends_the_compile(tmp_path, cache):
    record, gxx = tmp_path / "pid", tmp_path / "g++"
    stall = f"echo $$ > {record}; exec sleep 600"
    gxx.write_text(
        f'#!/bin/sh\ncase "$*" in *source.cu*) {stall};; esac\nexec {shutil.which("g++")} "$@"\n'
    )
    gxx.chmod(0o755)
    terminal, its_end = pty.openpty()
    environment = {**os.environ, "KERNLET_CXX": str(gxx)}
    with subprocess.Popen([sys.executable, "-c", COMPILE], stderr=its_end, env=environment) as user:
        os.close(its_end)
        shown = b""
        while b"s, compiling k for sm_90a" not in shown or not record.exists():
            shown += os.read(terminal, 4096)
        user.send_signal(signal.SIGINT)
        while b"KeyboardInterrupt" not in shown:
            shown += os.read(terminal, 4096)
    os.close(terminal)

    def is_running():
        try:
            return ") Z " not in Path(f"/proc/{record.read_text().strip()}/stat").read_text()
        except OSError:
            return False

    deadline = time.monotonic() + 10
    while is_running() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not is_running()
    assert kl.cache.entries() == []


@pytest.mark.parametrize(
    "flag", ["-Xcompiler=-DX=", "-UX", "-Xptxas=", "-Xcudafe=", "--pre-include="]
)
def test_no_shell_runs_an_option(tmp_path, flag):
    marker = tmp_path / "ran"
    text = f'$(touch {marker})`touch {marker}`";touch {marker};"\ntouch {marker}&'
    kernel = kl.Kernel("__global__ void k() {}", "k", compiler="nvcc", options=[flag + text])
    with contextlib.suppress(kl.CompileError):
        kernel.compile(arch="sm_90a")
    assert not marker.exists()


def test_an_option_arrives_as_its_text():
    source = """#define QUOTE(x) #x
    #define TEXT(x) QUOTE(x)
    static_assert(sizeof(TEXT(X)) == sizeof("$(a);<b>"));
    __global__ void k(int) {}"""
    kernel = kl.Kernel(source, "k", compiler="nvcc", options=["-Xcompiler=-DX=$(a);<b>"])
    assert kernel.compile(arch="sm_90a").signature == ("int",)
