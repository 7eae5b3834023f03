"""The experts of a Hugging Face Qwen3-MoE block, as a sort, two grouped GEMMs and a sum.

python examples/moe.py

It needs transformers, and downloads nothing. It compares the results and the gradients with those
of the unchanged block. The host never reads the routing, so a CUDA graph can capture the layer.
"""

import copy
import functools
from pathlib import Path
from typing import Any, NamedTuple

import torch
from transformers.models.qwen3_moe import modeling_qwen3_moe as qwen3_moe

import kernlet as kl
from kernlet import gemm

SOURCE = Path(__file__).parent / "kernels" / "routing.cu"


class Routing(NamedTuple):
    """Each of a token's choices is a row, and the rows are sorted by their experts."""

    ends: torch.Tensor  # For each expert, where its rows end.
    choices: torch.Tensor  # A column of each row's place among all tokens' choices.
    tokens: torch.Tensor  # For each row, its token.
    rows: torch.Tensor  # For each token, its rows.


def as_function(name: str, grid: Any, block: Any, outputs: Any) -> Any:
    """The kernel as an operator under torch.compile, and else as a far cheaper plain launch.

    Its results are its last parameters, and the three functions get the others.
    """
    kernel = kl.Kernel.from_file(SOURCE, name)
    op = kl.torch.kernel_op(f"example::{name}", kernel, grid=grid, block=block, outputs=outputs)

    def call(*inputs: Any) -> Any:
        if torch.compiler.is_compiling():
            return op(*inputs)
        results = outputs(*inputs)
        many = results if isinstance(results, list) else [results]
        kernel[grid(*inputs), block(*inputs)](*inputs, *many)
        return results

    return call


def new_routing(chosen: torch.Tensor, count: int, top: int, experts: int) -> list[torch.Tensor]:
    new = functools.partial(chosen.new_empty, dtype=torch.int32)
    return [new(experts), chosen.new_empty(count, 1), new(count), new(chosen.shape)]


sort_choices = as_function(
    "route",
    grid=lambda chosen, count, top, experts, *_: experts + 1,
    block=lambda chosen, count, *_: 32 * min(1 + count // 256, 32),
    outputs=new_routing,
)
sum_rows = as_function(
    "sum_rows",
    grid=lambda x, rows, *_: rows.shape[0],
    block=lambda *_: 128,
    outputs=lambda x, rows, top, width: x.new_empty(rows.shape[0], width),
)


def route(chosen: torch.Tensor, experts: int) -> Routing:
    """`chosen` has a row of experts for each token."""
    return Routing(*sort_choices(chosen.contiguous(), chosen.numel(), chosen.shape[1], experts))


class SumRows(torch.autograd.Function):
    """Adds up each token's rows. Both passes are gathers, so they give the same bits each run."""

    @staticmethod
    def forward(ctx: Any, x: torch.Tensor, rows: torch.Tensor, tokens: torch.Tensor) -> Any:
        ctx.save_for_backward(tokens)
        return sum_rows(x, rows, rows.shape[1], x.shape[1])

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> Any:
        return gradient.index_select(0, *ctx.saved_tensors), None, None


@gemm.fused
def weighted_swiglu(acc: gemm.Value, weight: gemm.Value) -> gemm.Value:
    gate, up = gemm.pairs(acc)
    return gemm.silu(gate) * up * weight


mlp = gemm.chain(weighted_swiglu, gemm.matmul)


def expert_layer(
    x: torch.Tensor,
    chosen: torch.Tensor,
    weights: torch.Tensor,
    gate_up: torch.Tensor,
    down: torch.Tensor,
) -> torch.Tensor:
    """The rows of `gate_up` alternate between the gate and the up projection."""
    routing = route(chosen, len(down))
    tokens = gemm.Grouped(x, routing.ends, gather=routing.tokens)
    outputs = mlp((tokens, gate_up.mT, weights.take(routing.choices)), (down.mT,))
    return SumRows.apply(outputs, routing.rows, routing.tokens)


def interleaved(gate_up: torch.Tensor) -> torch.Tensor:
    """Hugging Face has all of the gate's rows first."""
    return torch.stack(gate_up.chunk(2, 1), 2).flatten(1, 2)


class Experts(torch.nn.Module):
    def __init__(self, original: Any) -> None:
        super().__init__()
        self.gate_up_proj = torch.nn.Parameter(interleaved(original.gate_up_proj.detach()))
        self.down_proj = original.down_proj

    def forward(self, x: torch.Tensor, chosen: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
        return expert_layer(x, chosen, weights, self.gate_up_proj, self.down_proj)


def compare(theirs: Any, ours: Any, x: torch.Tensor, tolerance: float) -> None:
    def outcome(block: Any) -> dict[str, torch.Tensor]:
        leaves = {"x": x.requires_grad_(), **dict(block.named_parameters())}
        y = block(x)
        gradients = torch.autograd.grad(y.float().square().sum(), list(leaves.values()))
        return {"The result": y.detach()} | {
            f"The gradient of {name}": each for name, each in zip(leaves, gradients, strict=True)
        }

    found = outcome(ours)
    for name, expected in outcome(theirs).items():
        expected = interleaved(expected) if name.endswith("gate_up_proj") else expected
        error = (found[name] - expected).float().norm() / expected.float().norm()
        print(f"{name} differs by {error:.1e} of its size.")
        assert error < tolerance


def main() -> None:
    device, dtype = ("cuda", torch.bfloat16) if kl.gpu_count() else ("cpu", torch.float32)
    torch.manual_seed(0)
    config = qwen3_moe.Qwen3MoeConfig(
        hidden_size=64, moe_intermediate_size=40, num_experts=32, num_experts_per_tok=4
    )
    theirs = qwen3_moe.Qwen3MoeSparseMoeBlock(config).to(device, dtype)
    for parameter in theirs.parameters():
        torch.nn.init.normal_(parameter, std=0.1)
    ours = copy.deepcopy(theirs)
    ours.experts = Experts(ours.experts)
    x = torch.randn(2, 15, 64, device=device, dtype=dtype)
    compare(theirs, ours, x, 0.02 if dtype == torch.bfloat16 else 1e-5)
    print("The results and the gradients are right.")


if __name__ == "__main__":
    main()
