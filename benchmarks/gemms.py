"""GEMMs, timed as graph replays over weights that do not stay in L2."""

import functools
import random
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import torch

import kernlet as kl
from benchmarks.layers import FORWARD, WEIGHT_GRADIENT, Gemm

Key = TypeVar("Key", bound=Hashable)
# Takes a copy of B, and gives the result.
Contender = Callable[[Any], torch.Tensor]

ROTATED_BYTES, ROUNDS = 160_000_000, 7
functional = torch.nn.functional


@kl.gemm.fused
def linear_gelu(acc: kl.gemm.Value, bias: kl.gemm.Value) -> kl.gemm.Value:
    return kl.gemm.gelu(acc + bias, approximate="tanh")


@kl.gemm.fused(weights=2)
def swiglu(gate: kl.gemm.Value, up: kl.gemm.Value) -> kl.gemm.Value:
    return kl.gemm.silu(gate) * up


@kl.gemm.fused
def scaled(acc: kl.gemm.Value, rows: kl.gemm.Value, columns: kl.gemm.Value) -> kl.gemm.Value:
    return acc * rows * columns


@kl.gemm.fused
def residual(acc: kl.gemm.Value, x: kl.gemm.Value) -> kl.gemm.Value:
    return acc + x


def empty(*shape: int, dtype: torch.dtype = torch.bfloat16) -> torch.Tensor:
    return torch.empty(shape, dtype=dtype)


def normal(*shape: int) -> torch.Tensor:
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16)


def choose_experts(experts: int, top: int, tokens: int, seed: int) -> torch.Tensor:
    """The experts' popularity is log-normal, so the busiest gets several times its share."""
    generator = torch.Generator().manual_seed(seed)
    popularity = (0.7 * torch.randn(experts, generator=generator)).exp()
    return torch.multinomial(popularity.expand(tokens, -1), top, generator=generator)


def side_by_side(jobs: Iterable[Callable[[], object]]) -> None:
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda job: job(), jobs))


def geometric_mean(values: Sequence[float]) -> float:
    return float(np.exp(np.log(values).mean()))


def laid_out(gemm: Gemm, make: Callable[..., Any], *copies: int) -> tuple[Any, Any]:
    """A and B in the layouts that a layer gives them. `make` takes a shape."""
    m, n, k, kind = gemm
    a = make(k, m).mT if kind == WEIGHT_GRADIENT else make(m, k)
    return a, make(*copies, n, k).mT if kind == FORWARD else make(*copies, k, n)


class Stage:
    """Captures and times graphs, on a stream of its own."""

    def __init__(self) -> None:
        self.stream = torch.cuda.Stream()
        self.small = torch.zeros(1024, device="cuda")
        self.large = torch.zeros(ROTATED_BYTES // 4, device="cuda")

    def capture(self, calls: Iterable[Callable[[], object]], apart: bool) -> torch.cuda.CUDAGraph:
        """With `apart`, a small ordinary kernel follows each call, as one would in a model."""
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.stream(self.stream):
            graph.capture_begin()
            for call in calls:
                call()
                if apart:
                    self.small.neg_()
            graph.capture_end()
        return graph

    def time(self, graphs: Mapping[Key, torch.cuda.CUDAGraph], rounds: int) -> dict[Key, Any]:
        """Each graph's microseconds in each round. Each round replays them in a new order."""
        events: dict[Key, list[list[torch.cuda.Event]]] = {name: [] for name in graphs}
        order, generator = list(graphs), random.Random(0)
        for graph in graphs.values():
            graph.replay()
        for _ in range(rounds):
            generator.shuffle(order)
            for name in order:
                start, end = pair = [torch.cuda.Event(enable_timing=True) for _ in range(2)]
                # This empties L2, and keeps the GPU busy while the host queues the replay.
                self.large.sum()
                start.record()
                graphs[name].replay()
                end.record()
                events[name].append(pair)
        torch.cuda.synchronize()
        return {
            name: np.array([start.elapsed_time(end) * 1e3 for start, end in pairs])
            for name, pairs in events.items()
        }

    @functools.cache  # noqa: B019
    def small_kernels(self, count: int) -> float:
        """The microseconds of a graph of that many, with nothing between them."""
        graph = self.capture([lambda: None] * count, apart=True)
        return float(np.median(self.time({0: graph}, 21)[0]))


@functools.cache
def stage() -> Stage:
    return Stage()


class Contest:
    """One GEMM, as kernlet runs it and as its peers do."""

    function: kl.gemm.Fused
    weight_count = 1

    @staticmethod
    def example(gemm: Gemm) -> tuple[Any, ...]:
        """The inputs of a call, in host memory that is never touched."""
        return laid_out(gemm, empty)

    def __init__(self, gemm: Gemm, engine: str = "hopper", graph_microseconds: int = 400) -> None:
        m, n, k, _ = self.gemm = gemm
        roughly = 4 + max(m * n * k / 3e8, (m * k + n * k + m * n) / 1.25e6)
        self.calls = int(np.clip(graph_microseconds / roughly, 2, 32))
        self.a, self.weights = self.make_matrices()
        self.out = torch.empty(m, n, device="cuda", dtype=torch.bfloat16)
        self.options = {"out": self.out, "engine": engine}
        self.operands = self.make_operands()

    def make_matrices(self) -> tuple[Any, list[Any]]:
        """A, and the copies of B. Each call has its own, unless fewer already overflow L2."""
        _, n, k, _ = self.gemm
        copies = min(self.calls, -(-ROTATED_BYTES // (n * k * self.weight_count)))
        a, weights = laid_out(self.gemm, normal, copies, self.weight_count)
        return a, list(self.prepare(weights))

    def prepare(self, weights: torch.Tensor) -> torch.Tensor:
        return weights.mul_(self.gemm.k**-0.5).squeeze(1)

    def make_operands(self) -> tuple[torch.Tensor, ...]:
        return ()

    def inputs(self, b: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return self.a, b, *self.operands

    def ours(self, b: torch.Tensor) -> torch.Tensor:
        """Of several results, the first is the one that the peers give too."""
        results = self.function(*self.inputs(b), **self.options)
        return results[0] if isinstance(results, tuple) else results

    def peers(self) -> dict[str, Contender]:
        raise NotImplementedError

    def check(
        self, contenders: Mapping[Key, Contender], expected: torch.Tensor | None = None
    ) -> torch.Tensor | None:
        """All must agree in each row with `expected`, or else with the first. It gives that."""
        for name, contender in contenders.items():
            self.out.fill_(torch.nan)
            # On the capturing stream, where cuBLAS must have made its workspace.
            stage().stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stage().stream):
                result = contender(self.weights[0])
            torch.cuda.synchronize()
            expected = result.clone() if expected is None else expected
            errors = (result - expected).norm(dim=1)
            if not errors.max() <= 0.02 * expected.norm(dim=1).max():
                raise RuntimeError(f"{name} is wrong at {self.gemm}")
        return expected

    def capture(self, contender: Contender, apart: bool) -> torch.cuda.CUDAGraph:
        weights = (self.weights * self.calls)[: self.calls]
        return stage().capture((functools.partial(contender, w) for w in weights), apart)

    def time(
        self, graphs: Mapping[Key, torch.cuda.CUDAGraph], apart: bool, rounds: int = ROUNDS
    ) -> dict[Key, np.ndarray]:
        """Microseconds for each GEMM in each round, without those of the small kernels."""
        others = stage().small_kernels(self.calls) if apart else 0
        return {
            name: (times - others) / self.calls
            for name, times in stage().time(graphs, rounds).items()
        }

    def replay(
        self, contenders: Mapping[Key, Contender], modes: Iterable[bool] = (True, False)
    ) -> list[dict[Key, np.ndarray]]:
        """The times apart, and the times chained."""
        self.check(contenders)
        return [
            self.time({name: self.capture(f, apart) for name, f in contenders.items()}, apart)
            for apart in modes
        ]

    def ratios(self) -> list[float]:
        """The fastest peer's time over ours: apart, and chained."""
        peers = self.peers()
        return [
            float(np.median(min((times[peer] for peer in peers), key=np.median) / times["ours"]))
            for times in self.replay({**peers, "ours": self.ours})
        ]


class Plain(Contest):
    function = kl.gemm.matmul

    def peers(self) -> dict[str, Contender]:
        a, out, zeros = self.a, self.out, self.a.new_zeros(self.gemm.n)

        def through_lt(b: torch.Tensor) -> torch.Tensor:
            torch.backends.cuda.preferred_blas_library("cublaslt")
            torch.mm(a, b, out=out)
            torch.backends.cuda.preferred_blas_library("cublas")
            return out

        return {
            "torch.mm": lambda b: torch.mm(a, b, out=out),
            "cuBLASLt": through_lt,
            "cuBLASLt with a bias": lambda b: torch.addmm(zeros, a, b, out=out),
        }


class Residual(Contest):
    function = residual

    @staticmethod
    def example(gemm: Gemm) -> tuple[Any, ...]:
        return *laid_out(gemm, empty), empty(gemm.m, gemm.n)

    def make_operands(self) -> tuple[torch.Tensor, ...]:
        return (normal(*self.out.shape),)

    def peers(self) -> dict[str, Contender]:
        return {"torch.addmm": lambda b: torch.addmm(*self.operands, self.a, b, out=self.out)}


class BiasGelu(Contest):
    function = linear_gelu

    @staticmethod
    def example(gemm: Gemm) -> tuple[Any, ...]:
        return *laid_out(gemm, empty), empty(gemm.n)

    def make_operands(self) -> tuple[torch.Tensor, ...]:
        return (normal(self.gemm.n),)

    def peers(self) -> dict[str, Contender]:
        call = functools.partial(torch._addmm_activation, use_gelu=True, out=self.out)
        return {"cuBLASLt": lambda b: call(*self.operands, self.a, b)}


class SwiGlu(Contest):
    function = swiglu
    weight_count = 2

    @staticmethod
    def example(gemm: Gemm) -> tuple[Any, ...]:
        a, b = laid_out(gemm, empty)
        return a, b, b

    def inputs(self, b: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return self.a, b[0], b[1]

    def capture(self, contender: Contender, apart: bool) -> torch.cuda.CUDAGraph:
        # The peer's temporaries can take much of the GPU, and torch frees nothing in a capture.
        torch.cuda.empty_cache()
        return super().capture(contender, apart)

    def peers(self) -> dict[str, Contender]:
        return {"eager": lambda b: functional.silu(self.a @ b[0]) * (self.a @ b[1])}


class ScaledFp8(Contest):
    function = scaled

    @staticmethod
    def example(gemm: Gemm) -> tuple[Any, ...]:
        scales = (empty(*shape, dtype=torch.float32) for shape in [(gemm.m, 1), (gemm.n,)])
        return *laid_out(gemm, functools.partial(empty, dtype=torch.float8_e4m3fn)), *scales

    @staticmethod
    def takes(gemm: Gemm) -> bool:
        """torch's FP8 GEMM takes no others."""
        return gemm.kind == FORWARD and gemm.n % 16 == gemm.k % 16 == 0

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.a = self.a.to(torch.float8_e4m3fn)

    def prepare(self, weights: torch.Tensor) -> torch.Tensor:
        return weights.squeeze(1).to(torch.float8_e4m3fn)

    def make_operands(self) -> tuple[torch.Tensor, ...]:
        sizes = (self.gemm.m, 1), self.gemm.n
        return tuple(torch.rand(size, device="cuda") + 0.5 for size in sizes)

    def peers(self) -> dict[str, Contender]:
        rows, columns = self.operands
        return {
            "torch._scaled_mm": lambda b: torch._scaled_mm(
                self.a, b, rows, columns[None], out_dtype=torch.bfloat16, use_fast_accum=False
            )
        }


def compile_all(contest: type[Contest], shapes: Iterable[Gemm], engine: str = "hopper") -> None:
    """Compiles side by side what the calls would compile one after another."""
    side_by_side(
        functools.partial(
            contest.function.compile, *contest.example(gemm), engine=engine, arch="sm_90a"
        )
        for gemm in shapes
    )
