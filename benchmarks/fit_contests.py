"""The quantised, grouped and compound GEMMs that the cost model is fitted on."""

import functools
import random
from typing import Any

import numpy as np
import torch

from benchmarks.gemms import (
    ROTATED_BYTES,
    Contender,
    Contest,
    Plain,
    choose_experts,
    empty,
    functional,
    laid_out,
    normal,
)
from benchmarks.layers import FORWARD, INPUT_GRADIENT, MOST_TOKENS, Gemm
from kernlet import gemm

# Experts, those that a token uses, the width and the hidden size. No benchmark has these.
EXPERT_MODELS = {
    "Phi-3.5-MoE": (16, 2, 4096, 6400),
    "Granite 3B-A800M": (40, 8, 1536, 512),
    "ERNIE 4.5 21B-A3B": (64, 6, 2560, 1536),
    "Ling mini 2.0": (256, 8, 2048, 512),
    "Llama 4 Scout": (16, 1, 5120, 8192),
    "Hunyuan A13B": (64, 8, 4096, 3072),
    "LFM2 8B-A1B": (32, 4, 2048, 1792),
}
# By the sizes of a weight: the experts, and those that a token uses.
ROUTING = {
    size: (experts, top)
    for experts, top, width, hidden in EXPERT_MODELS.values()
    for size in [(2 * hidden, width), (width, hidden)]
}


def draw_experts(seed: int, count: int) -> list[Gemm]:
    pick = random.Random(seed)
    return [
        Gemm(round(MOST_TOKENS ** pick.random()) * ROUTING[size][1], *size)
        for size in pick.choices(list(ROUTING), k=count)
    ]


def group_sizes(shape: Gemm) -> torch.Tensor:
    experts, top = ROUTING[shape.n, shape.k]
    chosen = choose_experts(experts, top, shape.m // top, seed=shape.m)
    return chosen.flatten().bincount(minlength=experts)


def in_format(x: torch.Tensor, format: str) -> Any:
    return gemm.quantize(x, format) if format else x


@functools.cache
def one_row(format: str, k: int) -> Any:
    return in_format(torch.ones(1, k, dtype=torch.bfloat16), format)


def untouched(format: str, *shape: int) -> Any:
    """Only one row is quantised. The other parts' sizes follow from it."""
    *batch, rows, k = shape
    if not format:
        return empty(*shape)
    one, tiles = one_row(format, k), -(-rows // 128)
    scales = {"fp8-group": (rows, -(-k // 128)), "fp8-block": (tiles, -(-k // 128))}.get(
        format, (*one.scales.shape[:-1], tiles * one.scales.shape[-1])
    )
    values = empty(*batch, rows, one.values.shape[1], dtype=one.values.dtype)
    return one._with_parts([values, empty(*batch, *scales, dtype=one.scales.dtype)])


def widened(x: Any) -> torch.Tensor:
    return x.dequantize(torch.bfloat16) if isinstance(x, gemm.Quantized) else x


class Quantized(Contest):
    """Its peer multiplies the same numbers in bfloat16."""

    function = gemm.matmul
    a_format = b_format = ""

    @classmethod
    def example(cls, shape: Gemm) -> tuple[Any, ...]:
        m, n, k, _ = shape
        return untouched(cls.a_format, m, k), untouched(cls.b_format, n, k).T

    def make_matrices(self) -> tuple[Any, list[Any]]:
        m, n, k, _ = self.gemm
        copies = min(self.calls, -(-2 * ROTATED_BYTES // (n * k)))
        weights = in_format(normal(copies, n, k).mul_(k**-0.5), self.b_format)
        return in_format(normal(m, k), self.a_format), [weights[i].T for i in range(copies)]

    def peers(self) -> dict[str, Contender]:
        a, b = widened(self.a), widened(self.weights[0].T).T
        return {"torch.mm": lambda _: torch.mm(a, b, out=self.out)}


class Grouped(Quantized):
    @classmethod
    def example(cls, shape: Gemm) -> tuple[Any, ...]:
        m, n, k, _ = shape
        experts, _ = ROUTING[n, k]
        a = gemm.Grouped(untouched(cls.a_format, m, k), empty(experts, dtype=torch.int32))
        return a, untouched(cls.b_format, experts, n, k).mT

    def make_matrices(self) -> tuple[Any, list[Any]]:
        m, n, k, _ = self.gemm
        experts = len(sizes := group_sizes(self.gemm))
        self.calls = int(np.clip(ROTATED_BYTES // (int(sizes.count_nonzero()) * n * k), 2, 8))
        # Each copy starts at another expert.
        pool = in_format(normal(experts + self.calls - 1, n, k).mul_(k**-0.5), self.b_format)
        a = gemm.Grouped(in_format(normal(m, k), self.a_format), sizes.cumsum(0).int().cuda())
        return a, [pool[i : i + experts].mT for i in range(self.calls)]

    def peers(self) -> dict[str, Contender]:
        a, b = widened(self.a.matrix), widened(self.weights[0].mT).mT
        a = a if self.a.gather is None else a[self.a.gather]
        return {"torch._grouped_mm": lambda _: torch._grouped_mm(a, b, self.a.ends)}


class Gathered(Grouped):
    @classmethod
    def example(cls, shape: Gemm) -> tuple[Any, ...]:
        a, b = super().example(shape)
        return gemm.Grouped(a.matrix, a.ends, gather=empty(shape.m, dtype=torch.int64)), b

    def make_matrices(self) -> tuple[Any, list[Any]]:
        (a, weights), (m, n, k, _) = super().make_matrices(), self.gemm
        tokens = m // ROUTING[n, k][1]
        gather = torch.randint(tokens, (m,), device="cuda")
        return gemm.Grouped(a.matrix[:tokens], a.ends, gather=gather), weights


class Int4(Quantized):
    b_format = "int4"


class BlockFp8(Quantized):
    a_format, b_format = "fp8-group", "fp8-block"


class GroupedMxFp4(Grouped):
    b_format = "mxfp4"


class GroupedFp8(Grouped):
    a_format, b_format = "fp8-group", "fp8-block"


@gemm.fused
def saving_gelu(acc: gemm.Value, bias: gemm.Value) -> tuple[gemm.Value, ...]:
    return gemm.gelu(acc + bias, approximate="tanh"), acc + bias


@gemm.fused
def gated_gradient(acc: gemm.Value, gate: gemm.Value, up: gemm.Value) -> tuple[gemm.Value, ...]:
    sigmoid = gemm.sigmoid(gate)
    return acc * gate * sigmoid, acc * up * sigmoid * (1 + gate * (1 - sigmoid))


class TwoResults(Contest):
    """As in a training step. Its peer gives only the first."""

    kind = FORWARD

    @staticmethod
    def operand_shapes(shape: Gemm) -> list[tuple[int, ...]]:
        raise NotImplementedError

    @classmethod
    def takes(cls, shape: Gemm) -> bool:
        return shape.kind == cls.kind and shape.m >= 256

    @classmethod
    def example(cls, shape: Gemm) -> tuple[Any, ...]:
        return *laid_out(shape, empty), *(empty(*sizes) for sizes in cls.operand_shapes(shape))

    def make_operands(self) -> tuple[torch.Tensor, ...]:
        self.options["out"] = self.out, torch.empty_like(self.out)
        return tuple(normal(*sizes) for sizes in self.operand_shapes(self.gemm))


class SavingGelu(TwoResults):
    function = saving_gelu

    @staticmethod
    def operand_shapes(shape: Gemm) -> list[tuple[int, ...]]:
        return [(shape.n,)]

    def peers(self) -> dict[str, Contender]:
        return {"eager": lambda b: functional.gelu(torch.addmm(*self.operands, self.a, b))}


class GatedGradient(TwoResults):
    function, kind = gated_gradient, INPUT_GRADIENT

    @staticmethod
    def operand_shapes(shape: Gemm) -> list[tuple[int, ...]]:
        return 2 * [shape[:2]]

    def peers(self) -> dict[str, Contender]:
        return {"eager": lambda b: self.a @ b * functional.silu(self.operands[0])}


@gemm.fused
def saving_logits(acc: gemm.Value, target: gemm.Value) -> tuple[gemm.Value, ...]:
    logits = gemm.cast(acc, torch.bfloat16)
    chosen = gemm.sum(gemm.where(gemm.column() == target, logits, 0), -1)
    return logits, gemm.logsumexp(logits, -1) - chosen


class SavingLogits(Plain):
    """The forward pass of a cross-entropy. Its peers give only the logits."""

    function = saving_logits

    @staticmethod
    def takes(shape: Gemm) -> bool:
        return shape.kind == FORWARD and shape.m >= 512 and shape.n >= 32000

    @staticmethod
    def example(shape: Gemm) -> tuple[Any, ...]:
        return *laid_out(shape, empty), empty(shape.m, 1, dtype=torch.int64)

    def make_operands(self) -> tuple[torch.Tensor, ...]:
        m, n, *_ = self.gemm
        self.options["out"] = self.out, torch.empty(m, device="cuda")
        return (torch.randint(n, (m, 1), device="cuda"),)


@gemm.fused
def saving_gate(acc: gemm.Value) -> tuple[gemm.Value, ...]:
    gate, up = gemm.pairs(acc)
    return acc, gemm.silu(gate) * up


class GatheredGate(Gathered):
    """The first GEMM of an expert layer in training. Its peer gives only the first result."""

    function = saving_gate

    def make_operands(self) -> tuple[torch.Tensor, ...]:
        self.options["out"] = self.out, self.out.new_empty(self.gemm.m, self.gemm.n // 2)
        return ()


class ExpertsGradient(Contest):
    """That of the weights in a `Grouped` contest, so its groups divide K."""

    function = gemm.matmul

    @staticmethod
    def example(shape: Gemm) -> tuple[Any, ...]:
        m, n, k, _ = shape
        return empty(m, n).T, gemm.Grouped(empty(m, k), empty(ROUTING[n, k][0], dtype=torch.int32))

    def make_matrices(self) -> tuple[Any, list[Any]]:
        (m, n, k, _), self.calls = self.gemm, 2
        ends = group_sizes(self.gemm).cumsum(0).int().cuda()
        return normal(m, n).T, [gemm.Grouped(normal(m, k), ends)]

    def make_operands(self) -> tuple[torch.Tensor, ...]:
        _, n, k, _ = self.gemm
        self.out = self.options["out"] = self.out.new_empty(ROUTING[n, k][0], n, k)
        return ()

    def peers(self) -> dict[str, Contender]:
        return {"torch._grouped_mm": lambda b: torch._grouped_mm(self.a, b.matrix, b.ends)}


class RowsGradient(Grouped):
    """That of A in a `Grouped` contest."""

    @classmethod
    def example(cls, shape: Gemm) -> tuple[Any, ...]:
        a, b = Grouped.example(shape)
        return gemm.Grouped(empty(shape.m, shape.n), a.ends), b.mT

    def make_matrices(self) -> tuple[Any, list[Any]]:
        a, weights = super().make_matrices()
        return gemm.Grouped(normal(*self.gemm[:2]), a.ends), [b.mT for b in weights]

    def make_operands(self) -> tuple[torch.Tensor, ...]:
        self.out = self.options["out"] = self.out.new_empty(self.gemm.m, self.gemm.k)
        return ()


@gemm.fused
def gate_gradient(acc: gemm.Value, saved: gemm.Value, weight: gemm.Value) -> tuple[gemm.Value, ...]:
    gate, up = gemm.pairs(saved)
    sigmoid, weighted = gemm.sigmoid(gate), acc * weight
    of_gate = weighted * up * sigmoid * (1 + gate * (1 - sigmoid))
    return gemm.interleave(of_gate, weighted * gate * sigmoid), gemm.sum(
        acc * gate * sigmoid * up, -1
    )


class GateGradient(RowsGradient):
    """Through both GEMMs of an expert layer. Its peer applies the epilogue apart."""

    function = gate_gradient

    @classmethod
    def example(cls, shape: Gemm) -> tuple[Any, ...]:
        return *super().example(shape), empty(shape.m, 2 * shape.k), empty(shape.m, 1)

    def make_operands(self) -> tuple[torch.Tensor, ...]:
        m, _, k, _ = self.gemm
        self.out = self.out.new_empty(m, 2 * k)
        self.options["out"] = self.out, torch.empty(m, device="cuda")
        return normal(m, 2 * k), normal(m, 1)

    def peers(self) -> dict[str, Contender]:
        (product,), (saved, weight) = super().peers().values(), self.operands
        gate, up = saved[:, ::2], saved[:, 1::2]

        def eager(b: Any) -> torch.Tensor:
            weighted = product(b) * weight
            parts = (
                torch.ops.aten.silu_backward(weighted * up, gate),
                weighted * functional.silu(gate),
            )
            return torch.stack(parts, 2).flatten(1)

        return {"eager": eager}
