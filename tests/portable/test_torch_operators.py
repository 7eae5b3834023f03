"""kernlet.torch. Inductor's C++ takes long to compile, so on the CPU only its tracing runs."""

import functools

import pytest
import torch
import torch_autograd

import kernlet as kl
from kernlet import gemm
from support.kernels import axpy, doubled, taking


@gemm.fused
def affine(acc, bias, scale, shift=1.0):
    return (acc + bias) * scale + shift


@functools.cache
def operators():
    in_place = kl.torch.kernel_op("test::axpy", axpy, grid=1, block=lambda a, x, y: x.numel())
    twice = kl.torch.kernel_op(
        "test::doubled", doubled, grid=1, block=32, outputs=lambda x, n: torch.empty_like(x)
    )
    twice.register_autograd(lambda ctx, dy: (twice(dy.contiguous(), dy.numel()), None))
    return (
        in_place,
        twice,
        kl.torch.product_op("test::affine", affine, numbers="scale", engine="auto"),
    )


@pytest.fixture(autouse=True)
def _fresh_compiler():
    yield
    torch.compiler.reset()


def compiled(function, device, dynamic=None, **options):
    options = options if device == "cuda" else {"backend": "aot_eager"}
    return torch.compile(function, fullgraph=True, dynamic=dynamic, **options)


def test_const_says_what_is_mutated():
    schemas = [str(operator._opoverload._schema) for operator in operators()]
    assert schemas == [
        "test::axpy(Scalar arg0, Tensor? arg1, Tensor(a2!)? arg2) -> ()",
        "test::doubled(Tensor? arg0, SymInt arg2) -> Tensor",
        "test::affine(Tensor a, Tensor b, Tensor bias, float scale, float shift=1.) -> Tensor",
    ]


def test_opcheck(device):
    in_place, twice, product = operators()
    x, a = torch.randn(5, device=device), torch.randn(2, 8, 16, device=device).bfloat16()
    for operator, arguments in [
        (in_place, (2.0, x, x.clone())),
        (twice, (x.clone().requires_grad_(), 5)),
        (product, (a, a[0].T, a[1, 0, :8], 0.5)),
        (torch_autograd.forward, (x.double().requires_grad_(), 5)),
    ]:
        assert set(torch.library.opcheck(operator, arguments).values()) == {"SUCCESS"}


def test_a_gradient_under_full_graph_compile(device):
    twice = operators()[1]
    x = torch.tensor([1.0, 2.0], device=device, requires_grad=True)
    y = compiled(lambda x: twice(x, x.numel()), device)(x)
    y.sum().backward()
    assert (y.tolist(), x.grad.tolist()) == ([2, 4], [2, 2])


@pytest.mark.parametrize("mode", ["default", "reduce-overhead"])
def test_mutation_and_a_product_among_torch_operations(device, mode):
    in_place, _, product = operators()

    def layer(a, w, x):
        bias = x + 1
        in_place(2.0, x, bias)
        return product(a, w.T, bias, 0.5).float().relu()

    fast = compiled(layer, device, mode=mode)
    skips = torch._dynamo.utils.counters["inductor"]["cudagraph_skips"]
    for _ in range(5):
        a, w = torch.randint(-2, 3, (2, 16, 32), device=device).bfloat16()
        x = torch.randint(-2, 3, (16,), device=device).float()
        assert torch.equal(fast(a, w, x), (((a @ w.T) + 3 * x + 1) * 0.5 + 1).relu())
    assert torch._dynamo.utils.counters["inductor"]["cudagraph_skips"] == skips


def test_one_compiled_graph_serves_every_size(device):
    operator = kl.torch.kernel_op(
        "test::sized",
        doubled,
        grid=lambda x, y, n: kl.cdiv(n, 32),
        block=32,
        outputs=lambda x, n: x.new_empty(kl.cdiv(n, 1)),
    )
    fast = compiled(lambda x: operator(x, kl.cdiv(len(x), 2)), device, dynamic=True)
    assert fast(torch.ones(5, device=device)).tolist() == [2] * 3
    with torch.compiler.set_stance("fail_on_recompile"):
        assert fast(torch.ones(9, device=device)).tolist() == [2] * 5


def test_an_infinite_default(device):
    capped = gemm.fused(lambda acc, top=float("inf"): gemm.minimum(acc, top))
    operator, a = kl.torch.product_op("test::capped", capped), torch.ones(1, 8, device=device)
    assert (operator(a, a.T).item(), operator(a, a.T, 3.0).item()) == (8, 3)


@pytest.mark.parametrize("key", ["grid", "outputs"])
def test_a_function_of_the_wrong_arguments_is_refused_at_once(key):
    with pytest.raises(kl.ArgumentTypeError, match=rf"{key} takes \(x\), but .* const"):
        kl.torch.kernel_op("test::k", doubled, **{"grid": 1, "block": 1, key: lambda x: 1})


def test_the_arguments_are_still_checked(device):
    x = torch.ones(2, 2, device=device)
    with pytest.raises(kl.ArgumentValueError, match="not C-contiguous"):
        operators()[0](1.0, x.T, x)


@pytest.mark.parametrize(
    ("name", "parameters", "message"),
    [
        ("scale", "float*", "my_library::scale"),
        ("test::k", "const float*", "no array that it can write"),
        ("test::k", "float*, S", "parameter 2: an operator cannot take a S"),
    ],
)
def test_what_cannot_be_an_operator(name, parameters, message):
    with pytest.raises(kl.Error, match=message):
        kl.torch.kernel_op(name, taking(parameters, "struct S { int i; };"), grid=1, block=1)
