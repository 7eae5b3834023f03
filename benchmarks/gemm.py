"""Matrix products beside torch's, as graph replays over weights that do not stay in L2."""

import functools
import random
from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import torch

import kernlet as kl
from benchmarks import report
from benchmarks.timing import BATCH, interleave, median, python_loop, with_spread

Key = TypeVar("Key", bound=Hashable)
Shape = tuple[int, int, int]
# Takes the (N, K) weights, and gives the result.
Product = Callable[[torch.Tensor], torch.Tensor]

SHAPES: list[Shape] = [
    (16, 4096, 4096),
    (64, 14336, 4096),
    (128, 4096, 14336),
    (512, 4096, 4096),
    (1024, 1024, 1024),
    (2048, 14336, 4096),
    (4096, 4096, 4096),
    (8192, 3072, 768),
    (8192, 8192, 8192),
]
MISALIGNED: Shape = (4096, 50257, 768)
SMALL: Shape = (16, 64, 64)
ROTATED_BYTES, ROUNDS = 150e6, 21


@kl.gemm.fused
def linear_gelu(acc: kl.gemm.Value, bias: kl.gemm.Value) -> kl.gemm.Value:
    return kl.gemm.gelu(acc + bias, approximate="tanh")


def normal(*shape: int) -> torch.Tensor:
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16)


class Problem:
    def __init__(self, shape: Shape) -> None:
        m, n, k = shape
        self.a, self.bias, self.out = normal(m, k), normal(n), normal(m, n)
        count = max(2, int(ROTATED_BYTES / (2 * n * k)) + 1)
        self.weights = [normal(n, k) / k**0.5 for _ in range(count)]

    def plain(self) -> dict[str, Product]:
        return {
            "torch.mm": lambda w: torch.mm(self.a, w.T, out=self.out),
            "matmul": lambda w: kl.gemm.matmul(self.a, w.T, out=self.out, engine="cutlass"),
        }

    def with_gelu(self) -> dict[str, Product]:
        a, bias, functional = self.a, self.bias, torch.nn.functional
        return {
            "eager": lambda w: functional.gelu(functional.linear(a, w, bias), approximate="tanh"),
            "cuBLASLt": lambda w: torch._addmm_activation(bias, a, w.T, use_gelu=True),
            "fused": lambda w: linear_gelu(a, w.T, bias, out=self.out, engine="cutlass"),
        }

    def check(self, products: Mapping[Key, Product]) -> None:
        """All must agree with the first."""
        expected = None
        for name, product in products.items():
            self.out.fill_(torch.nan)
            result = product(self.weights[0]).to(torch.float32, copy=True)
            expected = result if expected is None else expected
            if not (result - expected).norm() < 0.01 * expected.norm():
                raise RuntimeError(f"{name} is wrong at {tuple(result.shape)}")

    def replay(self, products: Mapping[Key, Product], rounds: int) -> dict[Key, np.ndarray]:
        """Microseconds per product in each round. Each round replays the graphs in a new order."""
        self.check(products)
        weights = self.weights * -(-8 // len(self.weights))
        graphs = {name: torch.cuda.CUDAGraph() for name in products}
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda.synchronize()
            for name, graph in graphs.items():
                products[name](weights[0])
                graph.capture_begin()
                for w in weights:
                    products[name](w)
                graph.capture_end()
        torch.cuda.synchronize()
        events: dict[Key, list[list[torch.cuda.Event]]] = {name: [] for name in products}
        order, generator = list(products), random.Random(0)
        for _ in range(rounds):
            generator.shuffle(order)
            for name in order:
                start, end = pair = [torch.cuda.Event(enable_timing=True) for _ in range(2)]
                # The first replay keeps the GPU busy while the host queues the second.
                graphs[name].replay()
                start.record()
                graphs[name].replay()
                end.record()
                events[name].append(pair)
        torch.cuda.synchronize()
        return {
            name: np.array([start.elapsed_time(end) * 1e3 / len(weights) for start, end in pairs])
            for name, pairs in events.items()
        }


def compile_side_by_side() -> None:
    jobs = []
    for m, n, k in [*SHAPES, MISALIGNED, SMALL]:
        a, w = (torch.empty(rows, k, dtype=torch.bfloat16) for rows in (m, n))
        jobs.append(functools.partial(kl.gemm.matmul.compile, a, w.T))
        if (m, n, k) in SHAPES:
            jobs.append(functools.partial(linear_gelu.compile, a, w.T, a.new_empty(n)))
    with ThreadPoolExecutor(len(jobs)) as pool:
        list(pool.map(lambda job: job(arch="sm_90a", engine="cutlass"), jobs))


def nine_shapes() -> tuple[str, list[list[str]]]:
    rows, ratios = [], []
    for shape in SHAPES:
        problem = Problem(shape)
        times = problem.replay(problem.plain(), ROUNDS) | problem.replay(
            problem.with_gelu(), ROUNDS
        )
        pairs = (("torch.mm", "matmul"), ("eager", "fused"), ("cuBLASLt", "fused"))
        plain, eager, lt = (times[theirs] / times[ours] for theirs, ours in pairs)
        ratios.append([median(plain), median(eager), median(lt)])
        ours, fused = (f"{median(times[name]):.1f}" for name in ("matmul", "fused"))
        rows.append([*shape, ours, with_spread(plain), fused, with_spread(eager), with_spread(lt)])
    plain, eager, lt = np.exp(np.log(ratios).mean(axis=0))
    worst = min(ratio[0] for ratio in ratios)
    rows.append(["Geometric mean", "", "", "", f"{plain:.2f}", "", f"{eager:.2f}", f"{lt:.2f}"])
    header = ["M", "N", "K", "`matmul`, µs", "over `torch.mm`"]
    header += ["Bias and GELU, µs", "over eager torch", "over cuBLASLt"]
    targets = [
        [
            "`matmul`, geometric mean",
            "at least 0.95",
            f"{plain:.3f}",
            report.verdict(plain >= 0.95),
        ],
        ["`matmul`, worst shape", "at least 0.85", f"{worst:.3f}", report.verdict(worst >= 0.85)],
        [
            "Bias and GELU over eager",
            "at least 1.07",
            f"{eager:.3f}",
            report.verdict(eager >= 1.07),
        ],
    ]
    return report.table(header, rows), targets


def misaligned() -> list[str]:
    problem = Problem(MISALIGNED)
    times = problem.replay(problem.plain(), ROUNDS)
    ratio = times["torch.mm"] / times["matmul"]
    name = f"{' x '.join(map(str, MISALIGNED))} ({median(times['matmul']):.0f} µs) over `torch.mm`"
    return [name, "at least 0.8", with_spread(ratio), report.verdict(median(ratio) >= 0.8)]


def host_cost() -> list[str]:
    m, n, k = SMALL
    calls = [(normal(m, k), normal(n, k).T, normal(m, n))] * BATCH
    loops = {
        name: python_loop("f(a0, a1, out=a2)", calls, f=function)
        for name, function in (("torch", torch.mm), ("ours", kl.gemm.matmul))
    }
    times = interleave(loops, 41, torch.cuda.synchronize)
    ratio = times["ours"] / times["torch"]
    name = f"Host time of a call ({median(times['ours']):.1f} µs) over that of `torch.mm(out=)`"
    return [name, "at most 1", with_spread(ratio), report.verdict(median(ratio) <= 1)]


def main() -> None:
    compile_side_by_side()
    table, targets = nine_shapes()
    targets += [misaligned(), host_cost()]
    machine = report.machine("torch", gpu=torch.cuda.get_device_name())
    report.publish("gemm", machine, table, report.table(["", "Target", "Measured", ""], targets))
