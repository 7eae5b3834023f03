"""The CUTLASS engine beside torch."""

import functools
from collections.abc import Callable, Iterator

import torch

import kernlet as kl
from benchmarks import report
from benchmarks.products import (
    SHAPES,
    BiasGelu,
    Plain,
    Shape,
    geometric_mean,
    linear_gelu,
    normal,
    side_by_side,
)
from benchmarks.timing import BATCH, interleave, median, python_loop, with_spread

MISALIGNED: Shape = (4096, 50257, 768)
SMALL: Shape = (16, 64, 64)


def compile_jobs() -> Iterator[Callable[[], object]]:
    job = functools.partial(functools.partial, arch="sm_90a", engine="cutlass")
    for m, n, k in [*SHAPES, MISALIGNED, SMALL]:
        a, w = (torch.empty(rows, k, dtype=torch.bfloat16) for rows in (m, n))
        yield job(kl.gemm.matmul.compile, a, w.T)
        if (m, n, k) in SHAPES:
            yield job(linear_gelu.compile, a, w.T, a.new_empty(n))


def nine_shapes() -> str:
    rows, ratios = [], []
    for shape in SHAPES:
        plain = Plain(shape, "cutlass").against("torch.mm")
        fused = BiasGelu(shape, "cutlass").against("eager", "cuBLASLt")
        over = [
            plain["torch.mm"] / plain["ours"],
            fused["eager"] / fused["ours"],
            fused["cuBLASLt"] / fused["ours"],
        ]
        ratios.append([*map(median, over)])
        first, second = (f"{median(times['ours']):.1f}" for times in (plain, fused))
        rows.append([*shape, first, with_spread(over[0]), second, *map(with_spread, over[1:])])
    mm, eager, lt = map(geometric_mean, zip(*ratios, strict=True))
    rows.append(["Geometric mean", "", "", "", f"{mm:.2f}", "", f"{eager:.2f}", f"{lt:.2f}"])
    header = ["M", "N", "K", "`matmul`, µs", "over `torch.mm`"]
    header += ["Bias and GELU, µs", "over eager torch", "over cuBLASLt"]
    return report.table(header, rows)


def misaligned() -> list[str]:
    times = Plain(MISALIGNED, "cutlass").against("torch.mm")
    name = f"{' x '.join(map(str, MISALIGNED))} ({median(times['ours']):.0f} µs) over `torch.mm`"
    return [name, with_spread(times["torch.mm"] / times["ours"])]


def host_cost() -> list[str]:
    m, n, k = SMALL
    calls = [(normal(m, k), normal(n, k).T, normal(m, n))] * BATCH
    loops = {
        "torch": python_loop("f(a0, a1, out=a2)", calls, f=torch.mm),
        "ours": python_loop("f(a0, a1, out=a2, engine='cutlass')", calls, f=kl.gemm.matmul),
    }
    times = interleave(loops, 41, torch.cuda.synchronize)
    ratio = times["ours"] / times["torch"]
    name = f"Host time of a call ({median(times['ours']):.1f} µs) over that of `torch.mm(out=)`"
    return [name, with_spread(ratio)]


def main() -> None:
    side_by_side(compile_jobs())
    table, others = nine_shapes(), [misaligned(), host_cost()]
    machine = report.machine("torch", gpu=torch.cuda.get_device_name())
    report.publish("cutlass", machine, table, report.table(["", "Ratio"], others))
