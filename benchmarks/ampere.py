"""The Ampere engine beside CUTLASS's kernels, and on 4-bit weights beside the Hopper engine."""

import time
from collections.abc import Iterator

import torch

from benchmarks import report
from benchmarks.gemms import Contender, Plain, compile_all, empty, normal
from benchmarks.hopper import LAYERS, SEED
from benchmarks.layers import FORWARD, Gemm, draw
from benchmarks.ratios import Ratios, copies_of, over, summary
from kernlet import gemm

SHAPES, PACKED_LAYERS = 40, 12
DENSE, PACKED = TITLES = (
    'bfloat16, over `"cutlass-sm80"`',
    'int4 up to 16 tokens, over `"hopper"`',
)


class BesideCutlass(Plain):
    def peers(self) -> dict[str, Contender]:
        return {DENSE: lambda b: gemm.matmul(self.a, b, out=self.out, engine="cutlass-sm80")}


def dense(shape: Gemm) -> Ratios:
    yield DENSE, BesideCutlass(shape, "ampere").ratios()[0]


def packed(m: int, n: int, k: int) -> Ratios:
    copies, x = copies_of(n * k // 2), normal(m, k)
    weights = [gemm.quantize(normal(n, k), "int4").T for _ in range(copies)]

    def on(engine: str) -> Contender:
        out = normal(m, n)
        return lambda i: gemm.matmul(x, weights[i], out=out, engine=engine)

    return over({PACKED: (on("hopper"), ...)}, on("ampere"), copies)


def cases(shapes: list[Gemm]) -> Iterator[tuple[str, Ratios]]:
    for shape in shapes:
        yield "{} x {} x {}".format(*shape), dense(shape)
    for _, n, k, _ in [shape for shape in shapes if shape.kind == FORWARD][:PACKED_LAYERS]:
        for m in (1, 16):
            yield f"{m} x {n} x {k}", packed(m, n, k)


def compile_seconds(m: int) -> float:
    function = gemm.fused(lambda acc, bias: gemm.gelu(acc + bias + m, approximate="tanh"))
    start = time.perf_counter()
    function.compile(
        empty(m, 4096), empty(4096, 4096).T, empty(4096), engine="ampere", arch="sm_90a"
    )
    return time.perf_counter() - start


def main() -> None:
    shapes = draw(SEED, LAYERS)[:SHAPES]
    for engine in ("ampere", "cutlass-sm80"):
        compile_all(Plain, shapes, engine)
    seconds = [compile_seconds(m) for m in (16, 256, 4096)]
    report.publish(
        "ampere",
        report.machine("torch", gpu=torch.cuda.get_device_name()),
        summary(TITLES, cases(shapes)),
        f"A new bias and GELU compiled in {min(seconds):.1f} to {max(seconds):.1f} s.",
    )
