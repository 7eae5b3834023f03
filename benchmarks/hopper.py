"""The Hopper engine beside cuBLAS and torch."""

import random
import time
from typing import NamedTuple

import matplotlib.figure
import numpy as np
import torch

import kernlet as kl
from benchmarks import native, products, report
from benchmarks.products import SHAPES, Contest, Shape, geometric_mean, normal
from benchmarks.timing import BATCH, interleave, median, python_loop, with_spread


class Row(NamedTuple):
    title: str
    contest: type[Contest]
    peers: tuple[str, ...]


CUBLAS = ("torch.mm", "cuBLASLt", "cuBLASLt with a bias")
ROWS = [
    Row("bfloat16, over cuBLAS", products.Plain, CUBLAS),
    Row("Bias and GELU, over cuBLASLt", products.BiasGelu, ("cuBLASLt",)),
    Row("SwiGLU, over eager torch", products.SwiGlu, ("eager",)),
    Row("FP8, over torch._scaled_mm", products.ScaledFp8, ("torch._scaled_mm",)),
]
# The width of each model, of its queries, keys and values together, and of its MLP.
MODELS = {
    "BERT large": (1024, 3072, 4096),
    "GPT-2 XL": (1600, 4800, 6400),
    "Llama 2 7B": (4096, 12288, 11008),
    "Llama 2 13B": (5120, 15360, 13824),
    "Llama 3 8B": (4096, 6144, 14336),
    "Llama 3 70B": (8192, 10240, 28672),
    "Qwen2 7B": (3584, 4608, 18944),
}


def measure(row: Row, shape: Shape) -> tuple[float, np.ndarray]:
    """Our time, and in each round that of the fastest peer over it."""
    times = row.contest(shape, "hopper").against(*row.peers)
    return median(times["ours"]), min((times[peer] for peer in row.peers), key=median) / times[
        "ours"
    ]


def nine_shapes() -> tuple[str, list[list[float]]]:
    results = [[measure(row, shape) for shape in SHAPES] for row in ROWS]
    ratios = [[median(ratio) for _, ratio in column] for column in results]
    lines = [
        [*shape, *(f"{with_spread(ratio)}, {ours:.1f} µs" for ours, ratio in cells)]
        for shape, *cells in zip(SHAPES, *results, strict=True)
    ]
    return report.table(["M", "N", "K", *(row.title for row in ROWS)], lines), ratios


def real_layers() -> tuple[str, float]:
    pick, lines, ratios = random.Random(0), [], []
    while len(lines) < 10:
        model = pick.choice(list(MODELS))
        width, attention, mlp = MODELS[model]
        n, k = pick.choice([(attention, width), (width, width), (mlp, width), (width, mlp)])
        m = round(2 ** pick.uniform(0, 13))
        if (m, n, k) in SHAPES:
            continue
        ours, ratio = measure(ROWS[0], (m, n, k))
        lines.append([model, m, n, k, f"{with_spread(ratio)}, {ours:.1f} µs"])
        ratios.append(median(ratio))
    return report.table(["Layer of", "M", "N", "K", ROWS[0].title], lines), geometric_mean(ratios)


def first_call(shape: Shape) -> float:
    m, n, k = shape
    a, w, bias, novel = normal(m, k), normal(n, k), normal(n), random.random()
    torch.cuda.synchronize()
    start = time.perf_counter()
    kl.gemm.fused(lambda acc, bias: kl.gemm.gelu(acc + bias, approximate="tanh") * novel)(
        a, w.T, bias
    )
    torch.cuda.synchronize()
    return time.perf_counter() - start


def host_cost() -> tuple[float, float]:
    sets = [(normal(16, 64), normal(64, 64).T, normal(16, 64)) for _ in range(native.SETS)]
    ours = python_loop("f(a0, a1, out=a2)", sets * (BATCH // len(sets)), f=kl.gemm.matmul)
    times = interleave({"floor": native.loops(3)[0], "ours": ours}, 101, torch.cuda.synchronize)
    return median(times["ours"]), median(times["ours"] / times["floor"])


def draw(ratios: list[list[float]]) -> None:
    figure = matplotlib.figure.Figure(figsize=(12, 3.8), layout="constrained")
    labels = [" x ".join(map(str, shape)) for shape in SHAPES]
    panels = figure.subplots(1, len(ROWS), sharey=True, sharex=True)
    for axes, row, values in zip(panels, ROWS, ratios, strict=True):
        axes.bar_label(
            axes.barh(labels, values, color="#1b7f5c"), fmt="%.2f", padding=2, fontsize=8
        )
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set_title(row.title, fontsize=10)
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].invert_yaxis()
    panels[0].set_xlim(0, 1.15 * np.max(ratios))
    figure.supxlabel("Times faster than the peer, at M x N x K", fontsize=10)
    figure.savefig(report.DOCS / "hopper.png", dpi=90)


def main() -> None:
    longest = max(map(first_call, SHAPES))
    microseconds, floors = host_cost()
    table, ratios = nine_shapes()
    layers, mean = real_layers()
    summary = [
        [row.title, f"{geometric_mean(values):.3f}", f"{min(values):.3f}"]
        for row, values in zip(ROWS, ratios, strict=True)
    ]
    machine = report.machine("torch", gpu=torch.cuda.get_device_name())
    report.publish(
        "hopper",
        machine,
        table,
        report.table(["", "Geometric mean", "Worst shape"], summary),
        layers,
        f"The ten layers' geometric mean is {mean:.3f}. A new epilogue's first call takes up to "
        f"{longest:.1f} s. A call takes {microseconds:.1f} µs of host time, {floors:.2f} of the "
        "floor.",
    )
    draw(ratios)
