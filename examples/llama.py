"""Fine-tunes a Hugging Face Llama whose linear layers, MLPs and loss are kernlet's GEMMs.

python examples/llama.py [MODEL]

It needs transformers, and downloads SmolLM2-135M-Instruct unless it is given another model or a
folder. It trains the unchanged model beside it, and prints both losses.
"""

import copy
import sys
from typing import Any

import torch
import transformers

import kernlet as kl
from kernlet import gemm

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXTS = [
    "A GEMM multiplies two matrices, and its epilogue works on each result before it is stored.",
    "The backward pass of an epilogue is another epilogue, which is derived from the first one.",
]


@gemm.fused
def linear(acc: gemm.Value, bias: gemm.Value | None = None) -> gemm.Value:
    return acc + bias


@gemm.fused(weights=2)
def swiglu(gate: gemm.Value, up: gemm.Value, gate_bias: Any, up_bias: Any) -> gemm.Value:
    return gemm.silu(gate + gate_bias) * (up + up_bias)


mlp = gemm.chain(swiglu, linear)


class Linear(torch.nn.Module):
    def __init__(self, original: torch.nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = original.weight, original.bias

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return linear(x, self.weight.T, self.bias)


class Mlp(torch.nn.Module):
    def __init__(self, original: Any) -> None:
        super().__init__()
        self.gate_proj, self.up_proj = original.gate_proj, original.up_proj
        self.down_proj = original.down_proj

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        gate, up, down = self.gate_proj, self.up_proj, self.down_proj
        return mlp((x, gate.weight.T, up.weight.T, gate.bias, up.bias), (down.weight.T, down.bias))


def swap_layers(model: Any) -> Any:
    """The parameters and their names stay as they are."""
    for layer in model.model.layers:
        layer.mlp = Mlp(layer.mlp)
        for name in ("q_proj", "k_proj", "v_proj", "o_proj"):
            setattr(layer.self_attn, name, Linear(getattr(layer.self_attn, name)))
    return model


def fused_loss(model: Any, tokens: torch.Tensor) -> torch.Tensor:
    hidden = model.model(input_ids=tokens, use_cache=False).last_hidden_state
    following = torch.nn.functional.pad(tokens[:, 1:], (0, 1), value=-100)
    return kl.torch.linear_cross_entropy(hidden, model.lm_head.weight, following)


def plain_loss(model: Any, tokens: torch.Tensor) -> torch.Tensor:
    return model(input_ids=tokens, labels=tokens, use_cache=False).loss


def fine_tune(model: Any, loss_of: Any, tokens: torch.Tensor, steps: int) -> list[float]:
    optimizer = torch.optim.AdamW(model.train().parameters(), lr=3e-5)
    losses = []
    for _ in range(steps):
        loss = loss_of(model, tokens)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
    return losses


def compare(model: Any, tokens: torch.Tensor, steps: int = 8) -> None:
    ours = fine_tune(swap_layers(copy.deepcopy(model)), fused_loss, tokens, steps)
    theirs = fine_tune(model, plain_loss, tokens, steps)
    for step, (our, their) in enumerate(zip(ours, theirs, strict=True)):
        print(f"Step {step}: the loss is {our:.5f} with kernlet, and {their:.5f} without.")
    torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=1e-3)
    assert ours[-1] < ours[0]


def main() -> None:
    name = sys.argv[1] if len(sys.argv) > 1 else MODEL
    device = "cuda" if kl.gpu_count() else "cpu"
    model = transformers.LlamaForCausalLM.from_pretrained(name, dtype=torch.float32).to(device)
    rows = transformers.AutoTokenizer.from_pretrained(name)(TEXTS).input_ids
    length = min(map(len, rows))
    compare(model, torch.tensor([row[:length] for row in rows], device=device))


if __name__ == "__main__":
    main()
