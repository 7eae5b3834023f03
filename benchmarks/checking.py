"""What kl.checking costs on the CPU, over the plain launch. It needs no GPU."""

import os

import numpy as np

import kernlet as kl
from benchmarks import report
from benchmarks.cpu import milliseconds
from benchmarks.timing import median, with_spread
from examples.suite import kernel, normal

Call = tuple[kl.Launcher, tuple[object, ...]]


def calls() -> dict[str, Call]:
    n, side = 1 << 22, 1024
    square, half = normal(side, side), normal(256, 256, dtype="float16")
    rows, row = normal(side, side, dtype="float16"), normal(side, dtype="float16")
    integers = np.ones((256, side), "int32")
    return {
        "axpy": (kernel("axpy")[n // 256, 256], (2.0, normal(n), normal(n), n)),
        "reduce": (
            kernel("reduce", "block_sums").configure(side, 256, shared_bytes=1024),
            (normal(side * 256), normal(side), side * 256),
        ),
        "scan": (kernel("scan", "scan_rows")[256, 128], (integers, integers.copy(), side)),
        "transpose": (kernel("transpose")[(32, 32), (32, 8)], (square, square.copy(), side, side)),
        "matmul": (kernel("matmul")[(16, 16), (16, 16)], (half, half.T, normal(256, 256))),
        "histogram": (
            kernel("histogram")[40, 96],
            (normal(n // 4).view("uint8"), np.zeros(256, "uint32"), n),
        ),
        "softmax": (kernel("softmax")[side // 4, 128], (square, square.copy(), side, side)),
        "layer_norm": (kernel("layer_norm")[side, 128], (rows, row, row, rows.copy(), side, 1e-5)),
        "stencil": (kernel("stencil")[(64, 64), (16, 16)], (square, square.copy(), side, side)),
        "bitonic_sort": (
            kernel("bitonic_sort").configure(16, side, shared_bytes=4096),
            (normal(16, side),),
        ),
    }


def row(name: str, launch: kl.Launcher, arguments: tuple[object, ...]) -> list[str]:
    def run(is_checked: bool) -> None:
        with kl.checking(is_checked):
            launch(*arguments)

    plain, checked = milliseconds(9, lambda: run(False), lambda: run(True))
    return [name, with_spread(plain), with_spread(checked), f"{median(checked / plain):.1f}"]


def main() -> None:
    report.publish(
        "checking",
        report.machine("numpy") + f" It had {len(os.sched_getaffinity(0))} cores.",
        report.table(
            ["Kernel", "Plain, ms", "Checked, ms", "Ratio"],
            [row(name, *call) for name, call in calls().items()],
        ),
    )
