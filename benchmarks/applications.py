"""The heat solver and the MLP block of examples/, beside their peers."""

import functools
import time
from collections.abc import Callable, Mapping

import cupy
import numpy as np
import torch

from benchmarks import report
from benchmarks.timing import Loop, interleave, median, with_spread
from examples import heat, mlp

STEPS, DT = 100, 0.2
WIDTH, HIDDEN, LAYERS = 4096, 14336, 4


def compare(runs: Mapping[str, Callable[[], object]], units: int, rounds: int) -> list[str]:
    """The first run's microseconds per unit, then each other's, with its ratio to the first."""

    def to_completion(run: Callable[[], object]) -> Loop:
        def loop(count: int) -> float:
            start = time.perf_counter()
            run()
            torch.cuda.synchronize()
            return (time.perf_counter() - start) / units * count

        return loop

    loops = {name: to_completion(run) for name, run in runs.items()}
    ours, *peers = interleave(loops, rounds, torch.cuda.synchronize, slow=np.inf).values()
    return [
        f"{median(ours):.1f}",
        *(f"{median(peer):.1f}, {with_spread(peer / ours)}" for peer in peers),
    ]


def solver(size: int) -> list[object]:
    start, source = heat.problem(size)
    u, spare, heater = map(cupy.asarray, (start, start, source))
    module = cupy.RawModule(code=heat.SOURCE.read_text())
    diffuse, warm = map(module.get_function, ("diffuse", "warm"))
    grid, dt, n = heat.grid_for(size), np.float32(DT), np.int32(size)

    def with_cupy() -> None:
        for _ in range(STEPS):
            diffuse(grid, heat.BLOCK, (u, spare, dt, n))
            warm(grid, heat.BLOCK, (spare, heater, u, dt, n))

    runs = {
        "sequence": lambda: heat.advance(u, spare, heater, DT, STEPS),
        "plain": lambda: heat.advance.__wrapped__(u, spare, heater, DT, STEPS),
        "cupy": with_cupy,
    }
    expected = heat.reference(start, source, DT, STEPS)
    for name, run in runs.items():
        u.set(start)
        run()
        np.testing.assert_allclose(u.get(), expected, 1e-5, err_msg=name)
    repeated = {name: lambda run=run: [run() for _ in range(5)] for name, run in runs.items()}
    return [f"{size} x {size}", *compare(repeated, 5 * STEPS, 31)]


def transformer(batch: int, layers: list[mlp.Weights]) -> list[object]:
    x = torch.randn(batch, WIDTH, device="cuda").bfloat16()

    def stack(block: Callable[..., torch.Tensor], y: torch.Tensor) -> torch.Tensor:
        for weights in layers:
            y = block(y, weights)
        return y

    def ours(y: torch.Tensor, weights: mlp.Weights) -> torch.Tensor:
        return mlp.block(y, weights, torch.empty_like(y))

    torch.compiler.reset()
    eager = functools.partial(stack, mlp.reference)
    stacks = {"ours": functools.partial(stack, ours), "eager": eager}
    for mode in ("default", "reduce-overhead"):
        stacks[mode] = torch.compile(eager, mode=mode, dynamic=False, fullgraph=True)
    exact = stack(
        lambda y, weights: mlp.reference(y, tuple(w.double() for w in weights)), x.double()
    )
    for name, run in stacks.items():
        for _ in range(3):
            if not (run(x) - exact).norm() < 0.015 * exact.norm():
                raise RuntimeError(f"{name} is wrong at a batch of {batch}")
    repeated = {
        name: lambda run=run: [run(x) is None for _ in range(4)] for name, run in stacks.items()
    }
    return [batch, *compare(repeated, 4 * LAYERS, 21)]


def main() -> None:
    gpu = torch.cuda.get_device_name()
    header = ["Cells", "Sequence", "kernlet's plain launches", "CuPy `RawKernel`"]
    report.publish(
        "heat",
        report.machine("cupy-cuda13x", gpu=gpu),
        report.table(header, map(solver, (64, 256, 1024))),
    )

    layers = [mlp.new_weights(WIDTH, HIDDEN, "cuda") for _ in range(LAYERS)]
    for weights in layers:
        for tensor in weights:
            torch._dynamo.mark_static_address(tensor)  # Or its graphs would copy them.
    header = ["Batch", "kernlet", "Eager torch", "`torch.compile`", "The same, with CUDA graphs"]
    with torch.no_grad():
        rows = [transformer(batch, layers) for batch in (1, 16, 2048)]
    report.publish("mlp", report.machine("torch", "triton", gpu=gpu), report.table(header, rows))
