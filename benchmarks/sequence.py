"""A hundred small kernels, from the call to their completion."""

import itertools
import time
from collections.abc import Callable
from typing import Any

import torch

import kernlet as kl
from benchmarks import native, report
from benchmarks.timing import BATCH, Loop, interleave, with_spread

KERNELS, LENGTH, SETS, CALLS, ROUNDS = 100, 256, 8, 20, 101
axpy = kl.Kernel.from_file(report.ROOT / "examples/kernels/axpy.cu", "axpy")[1, LENGTH]


def shared(a: Any, x: Any, y: Any) -> None:
    for _ in range(KERNELS):
        axpy(a, x, y, LENGTH)


def separate(a: Any, xs: Any, ys: Any) -> None:
    for x, y in zip(xs, ys, strict=True):
        axpy(a, x, y, LENGTH)


def ones() -> torch.Tensor:
    return torch.ones(LENGTH, device="cuda")


def to_completion(function: Callable[..., object], sets: list[Any], calls: int = CALLS) -> Loop:
    turns = itertools.cycle(sets)

    def loop(count: int) -> float:
        batch = list(itertools.islice(turns, calls))
        start = time.perf_counter()
        for arguments in batch:
            function(*arguments)
        torch.cuda.synchronize()
        return (time.perf_counter() - start) / (calls * KERNELS) * count

    return loop


def torch_graph() -> tuple[Callable[..., object], Callable[..., object]]:
    """Replays with its frozen arrays, and with copies in and out. Its number cannot change."""
    graph, x, y = torch.cuda.CUDAGraph(), ones(), ones()
    shared(1.0, x, y)
    with torch.cuda.graph(graph):
        shared(1.0, x, y)

    def with_copies(a: float, new_x: torch.Tensor, new_y: torch.Tensor) -> None:
        x.copy_(new_x)
        y.copy_(new_y)
        graph.replay()
        new_y.copy_(y)

    return lambda *arguments: graph.replay(), with_copies


def main() -> None:
    few = [(float(i + 1), ones(), ones()) for i in range(SETS)]
    many = [(float(i + 1), *([ones() for _ in range(KERNELS)] for _ in "xy")) for i in range(SETS)]
    for function, sets, repeats in [(shared, few, KERNELS), (separate, many, 1)]:
        replayed = kl.sequence(function)
        for a, x, y in sets:
            replayed(a, x, y)
            if not all((item == 1 + a * repeats).all() for item in y):
                raise RuntimeError(f"{function.__name__} is wrong")

    frozen, with_copies = torch_graph()
    rows: list[tuple[str, Loop]] = [
        ("Sequence, the same arguments", to_completion(kl.sequence(shared), few[:1])),
        ("Sequence, every argument new", to_completion(kl.sequence(shared), few)),
        ("The same, one call alone", to_completion(kl.sequence(shared), few, 1)),
        ("Sequence, 200 arrays, all new", to_completion(kl.sequence(separate), many)),
        ("torch's CUDA graph, frozen arguments", to_completion(frozen, few)),
        ("torch's CUDA graph, with three copies", to_completion(with_copies, few)),
        ("Plain launches", to_completion(shared, few, BATCH // KERNELS)),
    ]
    loops = {"floor": native.loops(3)[0]} | dict(rows)
    times = interleave(loops, ROUNDS, torch.cuda.synchronize)
    lines = [
        [title, with_spread(times[title]), with_spread(times[title] / times["floor"], 3)]
        for title, _ in rows
    ]
    machine = report.machine("torch", gpu=torch.cuda.get_device_name())
    report.publish(
        "sequence",
        f"{machine} The floor is {with_spread(times['floor'])} µs.",
        report.table(["", "µs per kernel", "Over the floor"], lines),
    )
