"""kernlet.torch. Inductor's C++ takes long to compile, so on the CPU only its tracing runs."""

import contextlib
import functools

import pytest
import torch
import torch_autograd

import kernlet as kl
from kernlet import gemm
from support import run_python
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
        operators()[0](1.0, x, x.clone().T)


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


@pytest.mark.parametrize(
    "view", [lambda x: x.T, lambda x: x[::2, 1:], lambda x: x[:1].expand(3, 4)]
)
def test_a_const_input_may_have_any_strides(device, view):
    _, twice, product = operators()
    x = view(torch.arange(16.0, device=device).view(4, 4))
    ones = torch.ones(1, device=device)
    for wrap in (lambda f: f, lambda f: compiled(f, device)):
        assert torch.equal(wrap(lambda x: twice(x, x.numel()))(x), 2 * x)
        assert torch.equal(wrap(lambda x: product(x, x.T, ones, 1.0))(x), x @ x.T + 2)


def test_a_const_input_may_be_misaligned(device):
    source = "__global__ void k(const float4* x, float* y) { *y = x->w; }"
    last = kl.torch.kernel_op(
        "test::last", kl.Kernel(source, "k"), grid=1, block=1, outputs=lambda x: x.new_empty(1)
    )
    assert last(torch.arange(5.0, device=device)[1:]).item() == 4


def test_an_operator_as_its_own_backward_takes_a_broadcast_gradient(device):
    twice = kl.torch.kernel_op(
        "test::own", doubled, grid=1, block=32, outputs=lambda x, n: torch.empty_like(x)
    )
    twice.register_autograd(lambda ctx, dy: (twice(dy, dy.numel()), None))
    x = torch.ones(3, device=device, requires_grad=True)
    twice(x, 3).sum().backward()
    assert x.grad.tolist() == [2, 2, 2]


def test_an_input_that_aliases_a_written_argument_is_read_first(device):
    source = """__global__ void k(float* to, const float* from) {
      for (int i = 0; i < 5; ++i) to[(i + 1) % 5] = from[i];
    }"""
    rotate = kl.torch.kernel_op("test::rotate", kl.Kernel(source, "k"), grid=1, block=1)
    # Inductor drops the clone, and passes x twice.
    for call in (lambda x: rotate(x, x), torch.compile(lambda x: rotate(x, x.clone()))):
        x = torch.arange(5.0, device=device)
        call(x)
        assert x.tolist() == [4, 0, 1, 2, 3]


REDEFINED = """
    import torch, kernlet as kl
    ones = torch.ones(2, 2, device={device!r})
    step = torch.compile(lambda a: torch.ops.test.again(a, a) + 1, fullgraph=True)
    for dtype in {dtypes}:
        kl.torch.product_op("test::again", kl.gemm.matmul, out_dtype=dtype)
        print(step(ones).dtype, step(ones).tolist())
"""


def test_a_name_that_is_defined_again_is_never_served_from_torchs_caches(device, tmp_path):
    for dtypes in (["bfloat16", "float32"], ["float32"]):
        code = REDEFINED.format(device=device, dtypes=dtypes)
        lines = run_python(code, TORCHINDUCTOR_CACHE_DIR=tmp_path).splitlines()
        assert lines == [f"torch.{dtype} [[3.0, 3.0], [3.0, 3.0]]" for dtype in dtypes]


def test_the_cache_tag_follows_the_definition_and_keeps_the_users_own():
    code = """
        import torch, kernlet as kl
        from torch.compiler import config
        config.cache_key_tag = "mine"
        SIZE = {}
        kernel = kl.Kernel("__global__ void k(const float*, float*) {{}}", "k")
        outputs = lambda x: x.new_empty(SIZE)
        op = kl.torch.kernel_op("a::b", kernel, grid=1, block=1, outputs=outputs)
        op.register_autograd(lambda ctx, dy: op(dy) * {})
        print(config.cache_key_tag)
    """
    tags = [run_python(code.format(*values)) for values in [(1, 1), (1, 1), (2, 1), (1, 2)]]
    assert tags[0].startswith("mine")
    assert tags[0] == tags[1]
    assert len(set(tags)) == 3


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([(2, 8), (4, 3), (3,)], "expected 8 rows"),
        ([(2, 2, 8), (3, 8, 3), (3,)], "a batch of 2"),
        ([(2, 8), (8, 3), (2,)], r"broadcasts to \(2, 3\)"),
        ([(), (8, 3), (3,)], "axes|axis"),
    ],
)
def test_the_fake_form_of_a_product_checks_as_the_real_one_does(shapes, message):
    errors = []
    for mode in (contextlib.nullcontext(), torch._subclasses.FakeTensorMode()):
        with mode, pytest.raises(kl.Error, match=message) as caught:
            operators()[2](*map(torch.ones, shapes), 1.0)
        errors.append(str(caught.value))
    assert errors[0] == errors[1]


def test_one_compiled_product_serves_every_size(device):
    product = operators()[2]
    fast = compiled(lambda a, b: product(a, b, b[0], 1.0), device, dynamic=True)
    fast(torch.ones(3, 5, device=device), torch.ones(5, 7, device=device))
    with torch.compiler.set_stance("fail_on_recompile"):
        y = fast(torch.ones(4, 6, device=device), torch.ones(6, 9, device=device))
    assert torch.equal(y, torch.full((4, 9), 8.0, device=device))
