"""Grouped and block FP8 GEMMs beside torch and DeepGEMM, and a whole expert layer."""

import ctypes
import functools
import importlib
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch

from benchmarks import report
from benchmarks.gemms import choose_experts, functional, normal, stage
from benchmarks.layers import FORWARD, draw
from benchmarks.ratios import Ratios, copies_of, microseconds, over, require_close, summary
from benchmarks.training import Step, race
from kernlet import gemm

sys.path.append(str(report.ROOT / "examples"))
import moe


class Model(NamedTuple):
    name: str
    experts: int
    top: int
    width: int
    hidden: int


# The cost model is fitted on none of their weights' sizes.
MODELS = [
    Model("Qwen2-57B-A14B", 64, 8, 3584, 2560),
    Model("GLM-4.7-Flash", 64, 4, 2048, 1536),
    Model("Kimi-Linear-48B-A3B", 256, 8, 2304, 1024),
    Model("Solar-Open-100B", 128, 8, 4096, 1280),
    Model("Granite-3.0-1B-A400M", 32, 8, 1024, 512),
    Model("FlexOlmo-7x7B", 7, 5, 4096, 11008),
]
TOKENS = (1, 16, 128, 1024, 4096, 16384)
SEED, DENSE_LAYERS = 4129, 100
# DeepGEMM's groups start at multiples of this many rows.
ALIGNMENT = 128
GROUPED, LONG, FP8, DENSE = GEMMS = (
    "Grouped bfloat16, over `torch._grouped_mm`",
    "Grouped bfloat16 from 4096 tokens, over DeepGEMM",
    "Grouped block FP8, over DeepGEMM",
    "Dense block FP8, over DeepGEMM",
)
# For each pass: the layer as it is, under torch.compile, and with both sides in CUDA graphs.
LAYERS = [
    (f"{name}, over `torch.compile`", f"{name}, compiled too", f"{name}, with both in CUDA graphs")
    for name in ("The layer's forward pass", "Both of the layer's passes")
]
TITLES = *GEMMS, *LAYERS[0], *LAYERS[1]


@functools.cache
def deep_gemm() -> Any:
    for name in ("cudart", "nvrtc", "cublasLt", "cublas"):  # Its wheel does not link them.
        ctypes.CDLL(f"lib{name}.so.13", ctypes.RTLD_GLOBAL)
    return importlib.import_module("deep_gemm")


def uneven_choices(model: Model, tokens: int) -> torch.Tensor:
    return choose_experts(model.experts, model.top, tokens, SEED + tokens).cuda()


def padded(x: torch.Tensor, ends: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """DeepGEMM's layout: the matrix, each row's expert or -1, and where the rows of `x` are."""
    sizes = ends.diff(prepend=ends.new_zeros(1)).long()
    padding, owners = -sizes % ALIGNMENT, torch.repeat_interleave(sizes)
    rows = torch.arange(len(x), device="cuda") + (padding.cumsum(0) - padding)[owners]
    matrix = x.new_zeros(len(x) + int(padding.sum()), x.shape[1])
    experts = ends.new_full((len(matrix),), -1)
    matrix[rows], experts[rows] = x, owners.int()
    return matrix, experts, rows


def with_column_major_scales(x: gemm.Quantized) -> tuple[torch.Tensor, torch.Tensor]:
    """Otherwise DeepGEMM would transpose them at each call."""
    rows, blocks = x.scales.shape
    return x.values, x.scales.new_empty(blocks, rows + -rows % 4).T[:rows].copy_(x.scales)


def grouped(model: Model, tokens: int, n: int, k: int) -> Ratios:
    chosen = uneven_choices(model, tokens)
    ends, x = moe.route(chosen, model.experts).ends, normal(chosen.numel(), k)
    copies = copies_of(len(chosen.unique()) * n * k)
    # Each copy starts at another expert, so that a few more experts serve as whole copies.
    pool = normal(model.experts + copies - 1, n, k).mul_(k**-0.5)
    weights = [pool[i : i + model.experts] for i in range(copies)]
    spread, owners, rows = padded(x, ends)
    out, spread_out = x.new_empty(len(x), n), x.new_empty(len(spread), n)

    def theirs(i: int) -> torch.Tensor:
        deep_gemm().m_grouped_bf16_gemm_nt_contiguous(spread, weights[i], spread_out, owners)
        return spread_out

    peers = {GROUPED: (lambda i: torch._grouped_mm(x, weights[i].mT, ends), ...)}
    peers |= {LONG: (theirs, rows)} if tokens >= 4096 else {}
    yield from over(
        peers, lambda i: gemm.matmul(gemm.Grouped(x, ends), weights[i].mT, out=out), copies
    )

    xq, pool = gemm.quantize(x, "fp8-group"), gemm.quantize(pool, "fp8-block")
    weights = [pool[i : i + model.experts] for i in range(copies)]
    spread_q = with_column_major_scales(gemm.quantize(spread, "fp8-group"))

    def theirs_in_fp8(i: int) -> torch.Tensor:
        b = weights[i].values, weights[i].scales
        deep_gemm().m_grouped_fp8_gemm_nt_contiguous(spread_q, b, spread_out, owners)
        return spread_out

    yield from over(
        {FP8: (theirs_in_fp8, rows)},
        lambda i: gemm.matmul(gemm.Grouped(xq, ends), weights[i].mT, out=out),
        copies,
    )


def dense(m: int, n: int, k: int) -> Ratios:
    copies = copies_of(n * k)
    x = gemm.quantize(normal(m, k), "fp8-group")
    weights = [gemm.quantize(normal(n, k).mul_(k**-0.5), "fp8-block") for _ in range(copies)]
    a, out, their_out = with_column_major_scales(x), normal(m, n), normal(m, n)

    def theirs(i: int) -> torch.Tensor:
        b = weights[i].values, weights[i].scales
        deep_gemm().fp8_gemm_nt(a, b, their_out, compiled_dims="nk")
        return their_out

    return over({DENSE: (theirs, ...)}, lambda i: gemm.matmul(x, weights[i].T, out=out), copies)


def torch_route(chosen: torch.Tensor, experts: int) -> moe.Routing:
    owners, choices = chosen.flatten().int().sort(stable=True)
    every_expert = torch.arange(experts, dtype=torch.int32, device=chosen.device)
    ends = torch.searchsorted(owners, every_expert, right=True, out_int32=True)
    every_row = torch.arange(len(choices), device=chosen.device)
    rows = torch.empty_like(choices).scatter(0, choices, every_row)
    return moe.Routing(ends, choices[:, None], choices // chosen.shape[1], rows.view(chosen.shape))


class TorchSumRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: torch.Tensor, rows: torch.Tensor, tokens: torch.Tensor) -> Any:
        ctx.save_for_backward(tokens)
        # torch.compile makes a far faster kernel of this than of x[rows].sum(1).
        first, *others = (x[column].float() for column in rows.unbind(1))
        return sum(others, first).to(x.dtype)

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> Any:
        return gradient[ctx.saved_tensors[0]], None, None


def torch_layer(
    x: torch.Tensor,
    chosen: torch.Tensor,
    weights: torch.Tensor,
    gate_up: torch.Tensor,
    down: torch.Tensor,
) -> torch.Tensor:
    """The example's layer in torch alone. The gate's rows come first in `gate_up`."""
    routing = torch_route(chosen, len(down))
    gate, up = torch._grouped_mm(x[routing.tokens], gate_up.mT, routing.ends).chunk(2, -1)
    hidden = functional.silu(gate) * up * weights.flatten()[routing.choices]
    outputs = torch._grouped_mm(hidden, down.mT, routing.ends)
    return TorchSumRows.apply(outputs, routing.rows, routing.tokens)


def replayed(ours: Step, theirs: Step) -> float:
    """Their time over ours, with none of the host's."""
    torch.cuda.synchronize()
    with torch.cuda.stream(stage().stream):
        ours(), theirs()
    torch.cuda.synchronize()
    torch.cuda.empty_cache()
    times = microseconds({"ours": lambda _: ours(), "theirs": lambda _: theirs()}, 1)
    return float(np.median(times["theirs"] / times["ours"]))


def layer(model: Model, tokens: int) -> Ratios:
    _, experts, top, width, hidden = model
    x, chosen, weights = normal(tokens, width), uneven_choices(model, tokens), normal(tokens, top)
    gate_up = normal(experts, 2 * hidden, width).mul_(width**-0.5)
    down, seed = normal(experts, width, hidden).mul_(hidden**-0.5), normal(tokens, width)

    def steps(function: Any, gate_up: torch.Tensor) -> tuple[Any, Any]:
        leaves = [each.requires_grad_() for each in (x, weights, gate_up, down)]
        forward = functools.partial(function, x, chosen, weights, gate_up, down)
        return torch.no_grad()(forward), lambda: torch.autograd.grad(forward(), leaves, seed)

    torch.compiler.reset()
    compile_whole = functools.partial(torch.compile, dynamic=False, fullgraph=True)
    interleaved = moe.interleaved(gate_up)
    theirs = steps(compile_whole(torch_layer), gate_up)
    ours = [steps(f, interleaved) for f in (moe.expert_layer, compile_whole(moe.expert_layer))]
    for forward, both in ours:
        require_close(forward(), theirs[0](), 0.02)
        for position, (our, their) in enumerate(zip(both(), theirs[1](), strict=True)):
            require_close(our, moe.interleaved(their) if position == 2 else their, 0.03)
    for titles, their_step, plain, compiled in zip(LAYERS, theirs, *ours, strict=True):
        (their_times, *our_times), _ = race([their_step, plain, compiled])
        ratios = *np.median(their_times / our_times, axis=1), replayed(plain, their_step)
        yield from zip(titles, map(float, ratios), strict=True)


def cases() -> Iterator[tuple[str, Ratios]]:
    for model in MODELS:
        for tokens in TOKENS:
            place = f"{model.name}, {tokens} token{'s' * (tokens > 1)}"
            yield f"{place}, up", grouped(model, tokens, 2 * model.hidden, model.width)
            yield f"{place}, down", grouped(model, tokens, model.width, model.hidden)
            yield place, layer(model, tokens)
    for m, n, k, kind in draw(SEED, DENSE_LAYERS):
        if kind == FORWARD and n % 8 == k % 128 == 0:  # DeepGEMM takes no others.
            yield f"{m} x {n} x {k}", dense(m, n, k)


def main() -> None:
    report.publish(
        "experts",
        report.machine("torch", "sgl-deep-gemm", gpu=torch.cuda.get_device_name()),
        summary(TITLES, cases()),
    )
