"""Kernels on the CPU, beside NumPy and Numba's CUDA simulator. It needs no GPU."""

import os
import subprocess
import sys
import time
import uuid
from collections.abc import Callable

import numpy as np

import kernlet as kl
from benchmarks import report
from benchmarks.timing import median, with_spread

KERNELS = report.ROOT / "examples/kernels"
AXPY_SIZE, SUM_SIZE, BLOCK = 16_000_000, 4096, 256

# The algorithm of reduce.cu. The simulator is chosen at import, so it has a process of its own.
SIMULATED = f"""
import time
import numpy as np
np.row_stack = np.vstack
from numba import cuda

@cuda.jit
def block_sums(x, sums, n):
    partial = cuda.shared.array({BLOCK}, np.float32)
    t, i = cuda.threadIdx.x, cuda.grid(1)
    partial[t] = x[i] if i < n else 0
    cuda.syncthreads()
    step = cuda.blockDim.x // 2
    while step > 0:
        if t < step:
            partial[t] += partial[t + step]
        cuda.syncthreads()
        step //= 2
    if t == 0:
        sums[cuda.blockIdx.x] = partial[0]

x, sums = np.ones({SUM_SIZE}, "f4"), np.zeros({SUM_SIZE // BLOCK}, "f4")
for _ in range(3):
    start = time.perf_counter()
    block_sums[sums.size, {BLOCK}](x, sums, x.size)
    print((time.perf_counter() - start) * 1e3)
assert (sums == {BLOCK}).all()
"""


def milliseconds(rounds: int, *functions: Callable[[], object]) -> np.ndarray:
    times = np.empty((len(functions), rounds + 1))
    for index in range(rounds + 1):
        for row, function in zip(times, functions, strict=True):
            start = time.perf_counter()
            function()
            row[index] = (time.perf_counter() - start) * 1e3
    return times[:, 1:]


def axpy_row() -> list[str]:
    x, y = np.random.default_rng(0).random((2, AXPY_SIZE), dtype=np.float32)
    launch = kl.Kernel.from_file(KERNELS / "axpy.cu", "axpy")[kl.cdiv(AXPY_SIZE, BLOCK), BLOCK]
    ours, theirs = milliseconds(
        30, lambda: launch(2.0, x, y, AXPY_SIZE), lambda: np.add(y, 2 * x, out=y)
    )
    ratio = median(ours / theirs)
    cells = (
        with_spread(ours),
        f"NumPy {with_spread(theirs)}",
        f"{ratio:.2f} of its time",
    )
    return ["axpy, 16 million floats", *cells]


def reduction_row() -> list[str]:
    x, sums = np.ones(SUM_SIZE, "f4"), np.zeros(SUM_SIZE // BLOCK, "f4")
    kernel = kl.Kernel.from_file(KERNELS / "reduce.cu", "block_sums")
    launch = kernel.configure(sums.size, BLOCK, shared_bytes=4 * BLOCK)
    (ours,) = milliseconds(100, lambda: launch(x, sums, x.size))
    np.testing.assert_array_equal(sums, BLOCK)
    variables = {**os.environ, "NUMBA_ENABLE_CUDASIM": "1"}
    theirs = np.array(
        subprocess.check_output([sys.executable, "-c", SIMULATED], env=variables).split(), float
    )
    lead = median(theirs) / median(ours)
    cells = (
        with_spread(ours),
        f"Simulator {with_spread(theirs)}",
        f"{lead:.0f} times faster",
    )
    return [f"Reduction, {SUM_SIZE} floats", *cells]


def compile_row(label: str, source: str) -> list[str]:
    x = np.zeros(1, "f4")
    (times,) = milliseconds(
        5, lambda: kl.Kernel(f"// {uuid.uuid4()}\n{source}", "axpy")[1, 1](2.0, x, x, 1)
    )
    return [label, with_spread(times), "", ""]


def main() -> None:
    plain = (KERNELS / "axpy.cu").read_text()
    template = plain.replace("float", "T").replace("__global__", "template <class T> __global__")
    rows = [axpy_row(), reduction_row()]
    rows += [
        compile_row("First call of axpy", plain),
        compile_row("The same as a template", template),
    ]
    report.publish(
        "cpu",
        report.machine("numpy", "numba-cuda") + f" It had {len(os.sched_getaffinity(0))} cores.",
        report.table(["", "kernlet, ms", "Peer, ms", "Ratio"], rows),
    )
