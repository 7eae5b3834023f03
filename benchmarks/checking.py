"""What kl.checking costs over the plain launch, on the CPU, and on the GPU if there is one."""

import os
import subprocess
import sys

import numpy as np

import kernlet as kl
from benchmarks import report
from benchmarks.cpu import milliseconds
from benchmarks.timing import median, with_spread
from examples.suite import kernel, normal

Call = tuple[kl.Launcher, tuple[object, ...]]
CPU_SIDE, GPU_SIDE = 1024, 4096
HEADER = ["Kernel", "Plain, ms", "Checked, ms", "Ratio"]


def calls(side: int) -> dict[str, Call]:
    n, quarter = 4 * side * side, side // 4
    square, half = normal(side, side), normal(quarter, quarter, dtype="float16")
    rows, row = normal(side, side, dtype="float16"), normal(side, dtype="float16")
    integers = np.ones((quarter, side), "int32")
    return {
        "axpy": (kernel("axpy")[n // 256, 256], (2.0, normal(n), normal(n), n)),
        "reduce": (
            kernel("reduce", "block_sums").configure(n // 4096, 256, shared_bytes=1024),
            (normal(n // 16), normal(n // 4096), n // 16),
        ),
        "scan": (kernel("scan", "scan_rows")[quarter, 128], (integers, integers.copy(), side)),
        "transpose": (
            kernel("transpose")[(side // 32,) * 2, (32, 8)],
            (square, square.copy(), side, side),
        ),
        "matmul": (
            kernel("matmul")[(quarter // 16,) * 2, (16, 16)],
            (half, half.T, normal(quarter, quarter)),
        ),
        "histogram": (
            kernel("histogram")[n // 100_000, 96],
            (normal(n // 4).view("uint8"), np.zeros(256, "uint32"), n),
        ),
        "softmax": (kernel("softmax")[quarter, 128], (square, square.copy(), side, side)),
        "layer_norm": (kernel("layer_norm")[side, 128], (rows, row, row, rows.copy(), side, 1e-5)),
        "stencil": (
            kernel("stencil")[(side // 16,) * 2, (16, 16)],
            (square, square.copy(), side, side),
        ),
        "bitonic_sort": (
            kernel("bitonic_sort").configure(n >> 18, 1024, shared_bytes=4096),
            (normal(n >> 18, 1024),),
        ),
    }


def gpu_calls() -> dict[str, Call]:
    return {
        name: (launch, tuple(kl.to_device(x) if isinstance(x, np.ndarray) else x for x in values))
        for name, (launch, values) in calls(GPU_SIDE).items()
    }


def run(call: Call, is_checked: bool) -> None:
    with kl.checking(is_checked):
        call[0](*call[1])
    kl.synchronize()


def times(call: Call) -> np.ndarray:
    return milliseconds(9, lambda: run(call, False), lambda: run(call, True))


def cells(name: str, plain: np.ndarray, checked: np.ndarray) -> list[str]:
    return [name, with_spread(plain), with_spread(checked), f"{median(checked / plain):.1f}"]


def gpu_table() -> str:
    command = ["compute-sanitizer", sys.executable, "-m", "benchmarks.checking"]
    lines = subprocess.check_output(command, text=True).splitlines()
    theirs = [float(line) for line in lines if not line.startswith("=")]
    rows = []
    for (name, call), sanitized in zip(gpu_calls().items(), theirs, strict=True):
        plain, checked = times(call)
        rows.append([*cells(name, plain, checked), f"{sanitized / median(checked):.1f}"])
    return report.table([*HEADER, "Times faster than compute-sanitizer"], rows)


def main() -> None:
    report.publish(
        "checking",
        report.machine("numpy") + f" It had {len(os.sched_getaffinity(0))} cores.",
        report.table(HEADER, [cells(name, *times(call)) for name, call in calls(CPU_SIDE).items()]),
    )
    if kl.gpu_count():
        report.publish("checking on a GPU", gpu_table())


if __name__ == "__main__":
    for one in gpu_calls().values():
        print(median(milliseconds(3, lambda one=one: run(one, False))))
