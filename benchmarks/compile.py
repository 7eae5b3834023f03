"""A small kernel's compile, over NVRTC's alone. It needs no GPU."""

import ctypes
import time
import uuid

import numpy as np

import kernlet as kl
from benchmarks import report
from benchmarks.timing import with_spread

ROUNDS = 30
SOURCE = """
extern "C" __global__ void axpy(float a, const float* x, float* y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}"""


def with_kernlet(source: str) -> None:
    kl.Kernel(source, "axpy").compile(arch="sm_90a")


def with_nvrtc(source: str) -> None:
    nvrtc, program = ctypes.CDLL(kl._core._toolchain()[1]), ctypes.c_void_p()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"axpy.cu", 0, None, None)
    if nvrtc.nvrtcCompileProgram(program, 2, (ctypes.c_char_p * 2)(b"-arch=sm_90a", b"--no-cache")):
        raise RuntimeError("NVRTC refused the kernel")
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))


def main() -> None:
    ours, bare = np.empty((2, ROUNDS + 1))
    for index in range(ROUNDS + 1):
        for times, compile_source in ((ours, with_kernlet), (bare, with_nvrtc)):
            source = f"// {uuid.uuid4()}{SOURCE}"
            start = time.perf_counter()
            compile_source(source)
            times[index] = (time.perf_counter() - start) * 1e3
    ours, bare = ours[1:], bare[1:]  # The first loads NVRTC.
    row = [*map(with_spread, (bare, ours, ours / bare))]
    header = [f"NVRTC {kl._core._toolchain()[0]}, ms", "kernlet, ms", "Ratio"]
    report.publish("compile", report.machine(), report.table(header, [row]))
