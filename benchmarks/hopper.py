"""The Hopper engine beside cuBLAS and torch, on a seeded draw of real layers."""

import random
import time
from typing import NamedTuple

import matplotlib.figure
import numpy as np
import torch

import kernlet as kl
from benchmarks import gemms, report
from benchmarks.gemms import Contest, geometric_mean, normal
from benchmarks.layers import FORWARD, KINDS, Gemm, draw
from benchmarks.timing import BATCH, interleave, median, python_loop

SEED, LAYERS, FEWER = 4127, 300, 100


class Row(NamedTuple):
    title: str
    contest: type[Contest]
    shapes: list[Gemm]


def rows() -> list[Row]:
    drawn = draw(SEED, LAYERS)
    of = {kind: [gemm for gemm in drawn if gemm.kind == kind] for kind in KINDS}
    aligned = [gemm for gemm in drawn if gemms.ScaledFp8.takes(gemm)]
    return [
        *(Row(f"{kind}, over cuBLAS", gemms.Plain, of[kind]) for kind in KINDS),
        Row("Bias and GELU, over cuBLASLt", gemms.BiasGelu, of[FORWARD]),
        Row("SwiGLU, over eager torch", gemms.SwiGlu, of[FORWARD][:FEWER]),
        Row("FP8, over torch._scaled_mm", gemms.ScaledFp8, aligned[:FEWER]),
    ]


def measure(row: Row) -> np.ndarray:
    """For each shape, the peer's time over ours: apart, and chained."""
    gemms.compile_all(row.contest, row.shapes)
    return np.array([row.contest(gemm).ratios() for gemm in row.shapes])


def summary(row: Row, ratios: np.ndarray) -> list[object]:
    apart, chained = ratios.T
    worst = " x ".join(map(str, row.shapes[apart.argmin()][:3]))
    means = [f"{geometric_mean(values):.3f}" for values in (apart, chained)]
    return [row.title, len(apart), *means, (apart < 0.95).sum(), f"{apart.min():.2f} at {worst}"]


def first_call(gemm: Gemm) -> float:
    (a, b), bias, novel = gemms.laid_out(gemm, normal), normal(gemm.n), random.random()
    function = kl.gemm.fused(lambda acc, bias: kl.gemm.gelu(acc + bias, approximate="tanh") * novel)
    torch.cuda.synchronize()
    start = time.perf_counter()
    function(a, b, bias)
    torch.cuda.synchronize()
    return time.perf_counter() - start


def host_times() -> str:
    sets = [(normal(16, 64), normal(64, 64).T, normal(16, 64)) for _ in range(8)]
    lines = []
    for title, call in [("With `out=`", "f(a0, a1, out=a2)"), ("A new result", "f(a0, a1)")]:
        loops = {
            name: python_loop(call, sets * (BATCH // len(sets)), f=function)
            for name, function in [("ours", kl.gemm.matmul), ("torch", torch.mm)]
        }
        times = interleave(loops, 61, torch.cuda.synchronize)
        cells = (times["ours"], times["torch"], times["ours"] / times["torch"])
        lines.append([title, *(f"{median(cell):.2f}" for cell in cells)])
    return report.table(["Host time", "kernlet, µs", "`torch.mm`, µs", "Ratio"], lines)


def plot(results: list[tuple[Row, np.ndarray]]) -> None:
    figure = matplotlib.figure.Figure(figsize=(12, 6), layout="constrained")
    panels = figure.subplots(2, 3, sharex=True)
    for axes, (row, ratios) in zip(panels.flat, results, strict=True):
        percent = np.linspace(0, 100, len(ratios))
        axes.plot(percent, np.sort(ratios[:, 0]), ".", color="#1b7f5c", label="Apart")
        axes.plot(percent, np.sort(ratios[:, 1]), color="#888888", label="Chained")
        axes.axhline(1, color="black", linewidth=0.8)
        axes.set_title(row.title, fontsize=10)
        axes.spines[["top", "right"]].set_visible(False)
    panels[0, 0].legend(frameon=False)
    figure.supxlabel("Percent of the shapes, sorted by the ratio", fontsize=10)
    figure.supylabel("Times faster than the peer", fontsize=10)
    figure.savefig(report.DOCS / "hopper.png", dpi=90)


def main() -> None:
    every = rows()
    longest = max(map(first_call, every[0].shapes[:8]))
    host = host_times()
    results = [(row, measure(row)) for row in every]
    header = ["", "Shapes", "Apart", "Chained", "Apart, under 0.95", "Apart, worst (M x N x K)"]
    report.publish(
        "hopper",
        report.machine("torch", gpu=torch.cuda.get_device_name()),
        report.table(header, (summary(*result) for result in results)),
        host,
        f"A new epilogue's first call takes up to {longest:.1f} s on the first eight layers.",
    )
    plot(results)
