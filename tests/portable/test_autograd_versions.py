"""What writes a torch tensor raises its version, so that autograd notices."""

import pytest
import torch

import kernlet as kl
from kernlet import gemm
from support.kernels import add, copy

zero_view = kl.Kernel(
    """#include <kernlet/view.cuh>
    __global__ void k(kernlet::View<float, 2> x) { x(0, 0) = 0; }""",
    "k",
)


class Holder:
    def __init__(self, y):
        self.y = y

    @kl.sequence(static="self")
    def write(self):
        add[1, 1](self.y[1], 1)


WRITERS = {
    "launch": lambda y: add[1, 4](y, 1),
    "part": lambda y: add[1, 2](y[1], 1),
    "Pointer": lambda y: add[1, 4](kl.Pointer(y), 1),
    "View": lambda y: zero_view[1, 1](y.T),
    "out": lambda y: gemm.matmul(y.new_zeros(2, 2), y.new_zeros(2, 2), out=y),
    "sequence": kl.sequence(lambda y: add[1, 2](y[1], 1)),
    "sequence, out": lambda y: matmul_into(y.new_zeros(2, 2), y),
    "closed over": lambda y: kl.sequence(lambda: add[1, 4](y, 1))(),
    "attribute": lambda y: Holder(y).write(),
}
matmul_into = kl.sequence(lambda a, y: gemm.matmul(a, a, out=y))


@pytest.mark.parametrize("how", WRITERS)
def test_a_saved_tensor_that_is_overwritten_is_an_error(device, how):
    for _ in range(3):  # The first calls take slower paths.
        y = torch.zeros(2, 2, device=device, requires_grad=True).exp()
        WRITERS[how](y)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            y.sum().backward()


@pytest.mark.parametrize("launch", [copy[1, 4], kl.sequence(lambda x, y: copy[1, 4](x, y))])
def test_each_call_raises_only_what_it_writes(device, launch):
    x, y = torch.zeros(4, device=device), torch.zeros(4, device=device)
    for count in range(1, 4):
        launch(x, y)
        assert (x._version, y._version) == (0, count)
    with pytest.raises(kl.ArgumentTypeError):
        launch(x.double(), y)
    assert y._version == 3


def test_inference_tensors_have_no_version_to_raise(device):
    with torch.inference_mode():
        x = torch.zeros(4, device=device)
        for _ in range(2):
            add[1, 4](x, 1)
    add[1, 4](x, 1)
    assert x.tolist() == [3] * 4


def test_a_kernel_that_fails_on_the_cpu_may_have_written():
    x = torch.zeros(1)
    with pytest.raises(kl.KernelError):
        kl.Kernel("__global__ void k(float* x) { *x = 1; assert(false); }", "k")[1, 1](x)
    assert x._version == 1


def test_a_lazy_clone_is_copied_before_it_is_written(device):
    x = torch.zeros(4, device=device)
    for _ in range(3):
        add[1, 4](x, 1)
        clone = torch._lazy_clone(x)
        add[1, 4](clone, 10)
        assert clone[0] == x[0] + 10
