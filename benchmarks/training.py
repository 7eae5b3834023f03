"""Forward and backward passes in bfloat16, beside eager torch and torch.compile."""

import random
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers

import kernlet as kl
from benchmarks import report
from benchmarks.gemms import functional, geometric_mean, linear_gelu, normal, residual, swiglu
from benchmarks.timing import BATCH, interleave, median, python_loop

sys.path.append(str(report.ROOT / "examples"))
import llama

ROUNDS = 9
# Tokens, width, and the hidden size or the vocabulary.
MLPS = [
    (8192, 4096, 14336),
    (8192, 2048, 8192),
    (16384, 1024, 3072),
    (5000, 2560, 9728),
    (10000, 2304, 9216),
    (14000, 1280, 5120),
]
LOSSES = [(8192, 4096, 128256), (8192, 1024, 151936), (6144, 3584, 152064), (10000, 768, 50304)]
# Llama 3.2 1B, and its batch.
LLAMA = {
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_hidden_layers": 16,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "vocab_size": 128256,
    "tie_word_embeddings": True,
}
TOKENS = (4, 2048)

gated, plain = kl.gemm.chain(swiglu, residual), kl.gemm.chain(linear_gelu, residual)
Step = Callable[[], object]


class Block(NamedTuple):
    title: str
    sizes: list[tuple[int, int, int]]
    make: Callable[[int, int, int], tuple[torch.Tensor, ...]]
    theirs: Callable[..., torch.Tensor]
    ours: Callable[..., torch.Tensor]


def weight(rows: int, columns: int) -> torch.Tensor:
    return normal(rows, columns).mul_(columns**-0.5)


BLOCKS = [
    Block(
        "Gated MLP",
        MLPS,
        lambda m, d, h: (normal(m, d), weight(h, d), weight(h, d), weight(d, h), normal(m, d)),
        lambda x, w1, w3, w2, skip: (functional.silu(x @ w1.T) * (x @ w3.T)) @ w2.T + skip,
        lambda x, w1, w3, w2, skip: gated((x, w1.T, w3.T), (w2.T, skip)),
    ),
    Block(
        "Plain MLP",
        MLPS,
        lambda m, d, h: (normal(m, d), weight(h, d), normal(h), weight(d, h), normal(m, d)),
        lambda x, w1, b, w2, skip: (
            functional.gelu(functional.linear(x, w1, b), approximate="tanh") @ w2.T + skip
        ),
        lambda x, w1, b, w2, skip: plain((x, w1.T, b), (w2.T, skip)),
    ),
    Block(
        "Cross-entropy",
        LOSSES,
        lambda m, d, v: (normal(m, d), weight(v, d), torch.randint(v, (m,), device="cuda")),
        lambda x, w, target: functional.cross_entropy((x @ w.T).float(), target),
        kl.torch.linear_cross_entropy,
    ),
]


def peak_mebibytes(step: Step) -> float:
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    step()
    return (torch.cuda.max_memory_allocated() - before) / 2**20


def race(steps: Sequence[Step]) -> tuple[np.ndarray, list[float]]:
    """Each step's microseconds in each round, and its peak memory."""
    for step in 2 * list(steps):
        step()
    times, order, generator = (
        np.zeros((len(steps), ROUNDS)),
        list(range(len(steps))),
        random.Random(0),
    )
    for round_ in range(ROUNDS):
        generator.shuffle(order)
        for i in order:
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            steps[i]()  # So that the host is ahead of the GPU, as it is in a model.
            start.record()
            steps[i]()
            end.record()
            end.synchronize()
            times[i, round_] = 1e3 * start.elapsed_time(end)
    return times, [peak_mebibytes(step) for step in steps]


def measure(block: Block, size: tuple[int, int, int]) -> tuple[float, list[object]]:
    inputs = block.make(*size)
    leaves = [x.requires_grad_() for x in inputs if x.is_floating_point()]
    with torch.no_grad():
        seed = torch.randn_like(block.ours(*inputs))
    torch.compiler.reset()
    functions = block.theirs, torch.compile(block.theirs, dynamic=False), block.ours
    steps = [lambda f=f: torch.autograd.grad(f(*inputs), leaves, seed) for f in functions]
    for ours, theirs in zip(steps[2](), steps[0](), strict=True):
        if not (ours - theirs).float().norm() <= 0.03 * theirs.float().norm():
            raise RuntimeError(f"A gradient of {block.title} is wrong at {size}")
    times, peaks = race(steps)
    ratio = median(times[1] / times[2])
    cells = (f"{median(each):.0f} ({peak:.0f})" for each, peak in zip(times, peaks, strict=True))
    return ratio, [block.title, ", ".join(map(str, size)), *cells, f"{ratio:.3f}"]


def blocks() -> str:
    lines = []
    for block in BLOCKS:
        ratios, rows = zip(*(measure(block, size) for size in block.sizes), strict=True)
        lines += [
            *rows,
            [block.title, "Geometric mean", "", "", "", f"{geometric_mean(ratios):.3f}"],
        ]
    peers = ["Eager, µs (MiB)", "`torch.compile`", "kernlet", "Over `torch.compile`"]
    return report.table(["", "Sizes", *peers], lines)


def first_step() -> float:
    novel = random.random()
    function = kl.gemm.fused(lambda gate, up: kl.gemm.gelu(gate) * (up + novel), weights=2)
    x, w1, w3, w2, skip = (x.requires_grad_() for x in BLOCKS[0].make(*MLPS[1]))
    start = time.perf_counter()
    kl.gemm.chain(function, residual)((x, w1.T, w3.T), (w2.T, skip)).sum().backward()
    torch.cuda.synchronize()
    return time.perf_counter() - start


def host_times() -> str:
    """Of forward calls that record a gradient."""
    sets = [tuple(normal(*shape).requires_grad_() for shape in [(16, 64), (64, 64), (64,)])] * BATCH
    names = {"f": linear_gelu, "g": swiglu, "F": functional, "matmul": kl.gemm.matmul}
    lines = []
    for title, ours, theirs in [
        ("A plain GEMM", "matmul(a0, a1.T)", "a0 @ a1.T"),
        ("Bias and GELU", "f(a0, a1.T, a2)", "F.gelu(F.linear(a0, a1, a2), approximate='tanh')"),
        ("SwiGLU", "g(a0, a1.T, a1.T)", "F.silu(F.linear(a0, a1)) * F.linear(a0, a1)"),
    ]:
        loops = {call: python_loop(call, sets, **names) for call in (ours, theirs)}
        times = interleave(loops, 41, torch.cuda.synchronize, slow=1)
        lines.append([title, *(f"{median(times[call]):.1f}" for call in loops)])
    return report.table(["Host time with a gradient", "kernlet, µs", "Eager torch, µs"], lines)


def language_model() -> str:
    def new_model() -> Any:
        torch.manual_seed(0)
        with torch.device("cuda"):
            return transformers.LlamaForCausalLM(transformers.LlamaConfig(**LLAMA)).bfloat16()

    def compiled(model: Any) -> Any:
        for layer in model.model.layers:
            layer.compile()
        return model

    def compiled_loss(model: Any, tokens: torch.Tensor) -> torch.Tensor:
        hidden = model.model(input_ids=tokens, use_cache=False).last_hidden_state
        following = functional.pad(tokens[:, 1:], (0, 1), value=-100)
        return loss(hidden.flatten(0, 1), model.lm_head.weight, following.flatten())

    def step_of(model: Any, loss_of: Any) -> Step:
        return lambda: torch.autograd.grad(loss_of(model, tokens), list(model.parameters()))

    torch.compiler.reset()
    tokens = torch.randint(LLAMA["vocab_size"], TOKENS, device="cuda")
    loss = torch.compile(BLOCKS[2].theirs, dynamic=False)
    contenders = {
        "Eager torch": step_of(new_model(), llama.plain_loss),
        "`torch.compile`": step_of(compiled(new_model()), compiled_loss),
        "kernlet": step_of(llama.swap_layers(new_model()), llama.fused_loss),
        "kernlet in `torch.compile`": step_of(
            compiled(llama.swap_layers(new_model())), llama.fused_loss
        ),
    }
    times, peaks = race(list(contenders.values()))
    rates = (f"{1e6 * tokens.numel() / median(each):.0f}" for each in times)
    lines = zip(contenders, rates, (f"{peak:.0f}" for peak in peaks), strict=True)
    return report.table(["Llama 3.2 1B", "Tokens per second", "Peak MiB"], lines)


def main() -> None:
    seconds = first_step()
    tables = blocks(), host_times(), language_model()
    report.publish(
        "training",
        report.machine("torch", "transformers", gpu=torch.cuda.get_device_name()),
        *tables,
        f"With nothing compiled yet, the first step of a gated MLP takes {seconds:.1f} s.",
    )
