"""Matrix products, timed as graph replays over weights that do not stay in L2."""

import random
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import torch

import kernlet as kl

Key = TypeVar("Key", bound=Hashable)
Shape = tuple[int, int, int]
# Takes a copy of the weights, and gives the result.
Product = Callable[[Any], torch.Tensor]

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
ROTATED_BYTES, ROUNDS = 160e6, 21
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


def normal(*shape: int) -> torch.Tensor:
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16)


def side_by_side(jobs: Iterable[Callable[[], object]]) -> None:
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda job: job(), jobs))


def geometric_mean(values: Sequence[float]) -> float:
    return float(np.exp(np.log(values).mean()))


class Contest:
    """One product, as kernlet's "ours" and as its peers'."""

    def __init__(self, shape: Shape, engine: str) -> None:
        self.m, self.n, self.k = shape
        self.a, self.out = normal(self.m, self.k), normal(self.m, self.n)
        self.options = {"out": self.out, "engine": engine}
        self.weights = [self.new_weights()]
        copies = max(2, int(ROTATED_BYTES / self.weights[0].nbytes) + 1)
        self.weights += [self.new_weights() for _ in range(copies - 1)]

    def new_weights(self) -> torch.Tensor:
        return normal(self.n, self.k) / self.k**0.5

    def products(self) -> dict[str, Product]:
        raise NotImplementedError

    def check(self, products: Mapping[Key, Product]) -> None:
        """All must agree with the first."""
        expected = None
        for name, product in products.items():
            self.out.fill_(torch.nan)
            result = product(self.weights[0]).to(torch.float32, copy=True)
            expected = result if expected is None else expected
            if not (result - expected).norm() < 0.01 * expected.norm():
                raise RuntimeError(f"{name} is wrong at {self.m} x {self.n} x {self.k}")

    def replay(
        self, products: Mapping[Key, Product], rounds: int = ROUNDS
    ) -> dict[Key, np.ndarray]:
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

    def against(self, *peers: str) -> dict[str, np.ndarray]:
        products = self.products()
        return self.replay({name: products[name] for name in (*peers, "ours")})


class Plain(Contest):
    def products(self) -> dict[str, Product]:
        a, out, zeros = self.a, self.out, self.a.new_zeros(self.n)

        def through_lt(w: torch.Tensor) -> torch.Tensor:
            torch.backends.cuda.preferred_blas_library("cublaslt")
            torch.mm(a, w.T, out=out)
            torch.backends.cuda.preferred_blas_library("cublas")
            return out

        return {
            "torch.mm": lambda w: torch.mm(a, w.T, out=out),
            "cuBLASLt": through_lt,
            "cuBLASLt with a bias": lambda w: torch.addmm(zeros, a, w.T, out=out),
            "ours": lambda w: kl.gemm.matmul(a, w.T, **self.options),
        }


class BiasGelu(Contest):
    def products(self) -> dict[str, Product]:
        a, bias = self.a, normal(self.n)
        return {
            "eager": lambda w: functional.gelu(functional.linear(a, w, bias), approximate="tanh"),
            "cuBLASLt": lambda w: torch._addmm_activation(bias, a, w.T, use_gelu=True),
            "ours": lambda w: linear_gelu(a, w.T, bias, **self.options),
        }


class SwiGlu(Contest):
    def new_weights(self) -> torch.Tensor:
        return normal(2, self.n, self.k) / self.k**0.5

    def products(self) -> dict[str, Product]:
        a = self.a
        return {
            "eager": lambda w: functional.silu(a @ w[0].T) * (a @ w[1].T),
            "ours": lambda w: swiglu(a, w[0].T, w[1].T, **self.options),
        }


class ScaledFp8(Contest):
    def new_weights(self) -> torch.Tensor:
        return normal(self.n, self.k).to(torch.float8_e4m3fn)

    def products(self) -> dict[str, Product]:
        a = self.a.to(torch.float8_e4m3fn)
        rows, columns = (torch.rand(size, device="cuda") + 0.5 for size in ((self.m, 1), self.n))
        return {
            "torch._scaled_mm": lambda w: torch._scaled_mm(
                a, w.T, rows, columns[None], out_dtype=torch.bfloat16, use_fast_accum=False
            ),
            "ours": lambda w: scaled(a, w.T, rows, columns, **self.options),
        }
