"""Bias and GELU on the Hopper engine, beside torch.compile."""

import torch

from benchmarks import report
from benchmarks.products import BiasGelu, Shape, functional, linear_gelu, normal
from benchmarks.timing import median, with_spread

SHAPES: list[Shape] = [(16, 4096, 4096), (1024, 1024, 1024), (4096, 4096, 4096)]


def layer(a: torch.Tensor, w: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    return functional.gelu(functional.linear(a, w, bias), approximate="tanh")


def measure(shape: Shape) -> list[object]:
    contest = BiasGelu(shape, "hopper")
    a, bias = contest.a, normal(contest.n)
    # The contest captures its own graphs.
    compiled = torch.compile(layer, mode="max-autotune-no-cudagraphs", dynamic=False)
    times = contest.replay(
        {
            "theirs": lambda w: compiled(a, w, bias),
            "ours": lambda w: linear_gelu(a, w.T, bias, **contest.options),
        }
    )
    cells = [f"{median(times[name]):.1f}" for name in ("theirs", "ours")]
    return [*shape, *cells, with_spread(times["theirs"] / times["ours"])]


def main() -> None:
    header = ["M", "N", "K", "`torch.compile`, µs", "kernlet, µs", "Times faster"]
    machine = report.machine("torch", "triton", gpu=torch.cuda.get_device_name())
    report.publish("inductor", machine, report.table(header, map(measure, SHAPES)))
