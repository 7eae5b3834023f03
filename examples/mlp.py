"""A transformer's MLP block in three kernels: RMSNorm, SwiGLU, and a projection with the residual.

python examples/mlp.py
"""

from pathlib import Path
from typing import Any

import torch

import kernlet as kl

EPSILON = 1e-5
Weights = tuple[torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor]

rms_norm = kl.Kernel.from_file(Path(__file__).parent / "kernels/rms_norm.cu", "rms_norm")
swiglu = kl.gemm.fused(lambda gate, up: kl.gemm.silu(gate) * up, weights=2)
add_residual = kl.gemm.fused(lambda acc, x: acc + x)


@kl.sequence
def block(x: Any, weights: Any, out: Any) -> Any:
    """One graph serves every layer of these sizes."""
    scale, gate, up, down = weights
    rows, width = x.shape
    normal, hidden = torch.empty_like(x), x.new_empty(rows, len(gate))
    rms_norm[rows, 256](x, scale, normal, width, EPSILON)
    swiglu(normal, gate.T, up.T, out=hidden)
    return add_residual(hidden, down.T, x, out=out)


def reference(x: torch.Tensor, weights: Weights) -> torch.Tensor:
    scale, gate, up, down = weights
    normal = torch.nn.functional.rms_norm(x, scale.shape, scale, EPSILON)
    return x + (torch.nn.functional.silu(normal @ gate.T) * (normal @ up.T)) @ down.T


def new_weights(width: int, hidden: int, device: str) -> Weights:
    def linear(rows: int, columns: int) -> torch.Tensor:
        return (torch.randn(rows, columns, device=device) / columns**0.5).bfloat16()

    scale = (torch.rand(width, device=device) + 0.5).bfloat16()
    return scale, linear(hidden, width), linear(hidden, width), linear(width, hidden)


def error_of(result: torch.Tensor, x: torch.Tensor, weights: Weights) -> float:
    """Relative to the block in float64."""
    exact = reference(x.double(), tuple(w.double() for w in weights))
    return float((result - exact).norm() / exact.norm())


def main() -> None:
    device = "cuda" if kl.gpu_count() else "cpu"
    x = torch.randn(5, 128, device=device).bfloat16()
    for layer in range(3):
        weights = new_weights(128, 352, device)
        y = block(x, weights, torch.empty_like(x))
        error = error_of(y, x, weights)
        assert error < 0.005
        print(f"Layer {layer} on {device}: relative error {error:.4f}.")
        x = y
    print(f"Traces: {block.stats().traces}.")


if __name__ == "__main__":
    main()
