"""Bias and GELU on the Hopper engine, beside torch.compile."""

import torch

from benchmarks import report
from benchmarks.gemms import BiasGelu, functional, linear_gelu, normal
from benchmarks.layers import Gemm
from benchmarks.timing import median, with_spread

SHAPES = [Gemm(16, 4096, 4096), Gemm(1024, 1024, 1024), Gemm(4096, 4096, 4096)]


def layer(a: torch.Tensor, w: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    return functional.gelu(functional.linear(a, w, bias), approximate="tanh")


def measure(shape: Gemm) -> list[object]:
    contest = BiasGelu(shape, "hopper")
    a, bias = contest.a, normal(shape.n)
    # The contest captures its own graphs.
    compiled = torch.compile(layer, mode="max-autotune-no-cudagraphs", dynamic=False)
    (times,) = contest.replay(
        {
            "theirs": lambda w: compiled(a, w.T, bias),
            "ours": lambda w: linear_gelu(a, w, bias, **contest.options),
        },
        modes=[True],
    )
    cells = [f"{median(times[name]):.1f}" for name in ("theirs", "ours")]
    return [*shape[:3], *cells, with_spread(times["theirs"] / times["ours"])]


def main() -> None:
    header = ["M", "N", "K", "`torch.compile`, µs", "kernlet, µs", "Times faster"]
    machine = report.machine("torch", "triton", gpu=torch.cuda.get_device_name())
    report.publish("inductor", machine, report.table(header, map(measure, SHAPES)))
