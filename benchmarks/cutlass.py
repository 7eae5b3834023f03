"""The CUTLASS engine beside cuBLAS, on the first shapes of the Hopper engine's draw."""

import numpy as np
import torch

from benchmarks import report
from benchmarks.gemms import Plain, compile_all, geometric_mean
from benchmarks.hopper import LAYERS, SEED
from benchmarks.layers import Gemm, draw

SHAPES = 20
MISALIGNED = Gemm(4096, 50257, 768)


def main() -> None:
    shapes = draw(SEED, LAYERS)[:SHAPES]
    compile_all(Plain, [*shapes, MISALIGNED], "cutlass")
    apart, chained = np.array([Plain(gemm, "cutlass").ratios() for gemm in shapes]).T
    lines = [
        [f"Geometric mean of {SHAPES} shapes", geometric_mean(apart), geometric_mean(chained)],
        ["The worst of them", apart.min(), chained.min()],
        ["4096 x 50257 x 768, with misaligned rows", *Plain(MISALIGNED, "cutlass").ratios()],
    ]
    cells = ([title, *(f"{ratio:.2f}" for ratio in ratios)] for title, *ratios in lines)
    machine = report.machine("torch", gpu=torch.cuda.get_device_name())
    report.publish("cutlass", machine, report.table(["Over cuBLAS", "Apart", "Chained"], cells))
