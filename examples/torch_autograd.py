"""A forward and a backward kernel as one differentiable torch operator.

python examples/torch_autograd.py
"""

from typing import Any

import torch

import kernlet as kl

SOURCE = """
template <class T>
__global__ void forward(const T* x, T* y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = x[i] / (1 + exp(-x[i]));
}

template <class T>
__global__ void backward(const T* x, const T* dy, T* dx, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  T sigmoid = 1 / (1 + exp(-x[i]));
  dx[i] = dy[i] * sigmoid * (1 + x[i] * (1 - sigmoid));
}
"""


def elementwise(name: str) -> Any:
    return kl.torch.kernel_op(
        f"example::silu_{name}",
        kl.Kernel(SOURCE, name),
        grid=lambda *args: kl.cdiv(args[-1], 256),
        block=256,
        outputs=lambda x, *others: torch.empty_like(x),
    )


forward, backward = elementwise("forward"), elementwise("backward")


def save(ctx: Any, inputs: tuple[torch.Tensor, int], output: torch.Tensor) -> None:
    ctx.save_for_backward(inputs[0])


def gradients(ctx: Any, dy: torch.Tensor) -> tuple[torch.Tensor, None]:
    (x,) = ctx.saved_tensors
    return backward(x, dy.contiguous(), x.numel()), None  # A sum's gradient is a broadcast view.


forward.register_autograd(gradients, setup_context=save)


def silu(x: torch.Tensor) -> torch.Tensor:
    return forward(x.contiguous(), x.numel())


def main() -> None:
    device = "cuda" if kl.gpu_count() else "cpu"
    x = torch.randn(3, 7, dtype=torch.float64, device=device, requires_grad=True)
    torch.testing.assert_close(silu(x), torch.nn.functional.silu(x))
    assert torch.autograd.gradcheck(silu, x)
    print(f"The values and gradients on {device} are right.")


if __name__ == "__main__":
    main()
