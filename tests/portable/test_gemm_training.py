"""GEMMs beside torch's other features. On the CPU, only Inductor's tracing runs."""

import copy
import gc
import sys
import warnings

import numpy as np
import pytest
import torch
from torch.nn import functional
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode

import kernlet as kl
from kernlet import gemm

plus = gemm.fused(lambda acc, bias=None: acc + bias)
swiglu = gemm.fused(lambda gate, up: gemm.silu(gate) * up, weights=2)
mlp = gemm.chain(swiglu, plus)


@gemm.fused
def scaled_and_summed(acc, bias, scale=2.0):
    h = gemm.tanh(acc + bias) * scale
    return h, gemm.sum(h * h, -1)


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.first, self.gate, self.up = (torch.nn.Linear(16, n, n == 16) for n in (16, 40, 40))
        self.down, self.head = torch.nn.Linear(40, 16, False), torch.nn.Linear(16, 50, False)

    def forward(self, x, target):
        h, squares = scaled_and_summed(x, self.first.weight.T, bias=self.first.bias)
        h = mlp((h, self.gate.weight.T, self.up.weight.T), (self.down.weight.T, h))
        return kl.torch.linear_cross_entropy(h, self.head.weight, target) + squares.mean()

    def plain(self, x, target):
        h = 2 * self.first(x).tanh()
        logits = self.head(h + self.down(functional.silu(self.gate(h)) * self.up(h)))
        loss = functional.cross_entropy(logits.flatten(0, -2), target.flatten())
        return loss + h.square().sum(-1).mean()


@pytest.fixture
def model(device):
    yield Model().to(device)
    torch.compiler.reset()


def batch(model, *shape):
    device = model.head.weight.device
    return torch.randn(*shape, 16, device=device), torch.randint(50, shape, device=device)


def outcome(model, function, inputs):
    loss = function(*inputs)
    return loss.detach().float(), torch.autograd.grad(loss, list(model.parameters()))


def assert_trains_alike(model, function, inputs, tolerance=1e-5):
    expected = outcome(model, model.plain, inputs)
    torch.testing.assert_close(
        outcome(model, function, inputs), expected, atol=tolerance, rtol=tolerance
    )


def compiled(function, device, **options):
    if device == "cpu":
        options = {"backend": "aot_eager", "dynamic": options.get("dynamic")}
    return torch.compile(function, fullgraph=True, **options)


def test_eager(model):
    assert_trains_alike(model, model, batch(model, 2, 3, 5))


@pytest.mark.parametrize("reentrant", [False, True])
def test_activation_checkpointing(model, reentrant):
    x, target = batch(model, 9)
    checkpoint(model, x.requires_grad_(), target, use_reentrant=reentrant).backward()
    expected = outcome(model, model.plain, (x, target))[1]
    torch.testing.assert_close([p.grad for p in model.parameters()], list(expected))


def test_distributed_data_parallel(model, tmp_path):
    store = torch.distributed.FileStore(str(tmp_path / "store"), 1)
    torch.distributed.init_process_group("gloo", store=store, rank=0, world_size=1)
    try:
        parallel = torch.nn.parallel.DistributedDataParallel(copy.deepcopy(model))
        for _ in range(2):
            inputs = batch(model, 9)
            parallel.zero_grad()
            with warnings.catch_warnings():
                warnings.simplefilter("error")  # It would warn of a gradient in another layout.
                parallel(*inputs).backward()
            expected = outcome(model, model.plain, inputs)[1]
            torch.testing.assert_close([p.grad for p in parallel.parameters()], list(expected))
    finally:
        torch.distributed.destroy_process_group()


def test_one_compile_serves_every_batch(model, device):
    function = compiled(model, device, dynamic=True)
    assert_trains_alike(model, function, batch(model, 3, 7))
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_trains_alike(model, function, batch(model, 5, 19))


def test_compiled_with_graphs(model, device):
    function = compiled(model, device, mode="reduce-overhead")
    for _ in range(4):
        assert_trains_alike(model, function, batch(model, 24))


@pytest.mark.parametrize("is_compiled", [False, True])
def test_autocast(model, device, is_compiled):
    def call(x, target):
        with torch.autocast(device, torch.bfloat16):
            assert plus(x, model.head.weight.T, None).dtype == torch.bfloat16
            return model(x, target)

    assert_trains_alike(
        model, compiled(call, device) if is_compiled else call, batch(model, 64), 0.03
    )
    x, _ = batch(model, 4)
    with torch.autocast(device, torch.float16), torch.no_grad():
        assert plus(x, model.head.weight.T).dtype == torch.float16
        assert plus(x, x.T, out=x.new_empty(4, 4)).dtype == torch.float32


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("is_compiled", [False, True])
def test_with_no_gradient(model, device, mode, is_compiled):
    inputs = batch(model, 9)
    with mode():
        loss = (compiled(model, device) if is_compiled else model)(*inputs)
    assert not loss.requires_grad
    torch.testing.assert_close(loss, model.plain(*inputs))


def test_compiled_calls_with_out_numbers_and_other_functions(device):
    def call(function, x, out, scale):
        h, _ = scaled_and_summed(x, x.T, None, scale, out=(None, out))
        return function(h, x, x.shape[0], out_dtype=torch.float16)

    x, out = torch.randn(4, 8, device=device), torch.empty(4, device=device)
    fast = compiled(call, device)
    for function, scale in [(plus, 2.0), (plus, 3.0), (gemm.fused(lambda acc, n: acc * n), 3.0)]:
        expected = call(function, x, out, scale), out.clone()
        torch.testing.assert_close((fast(function, x, out.zero_(), scale), out), expected)
    with pytest.raises(Exception, match="expected 8 rows"):
        compiled(lambda x: plus(x, x), device)(x)
    with pytest.raises(kl.ArgumentTypeError, match="bais"):
        torch.compile(lambda x: plus(x, x.T, bais=1), backend="eager")(x)


def test_a_trace_survives_an_import_at_any_moment():
    class Importing(str):
        """Whatever walks over sys.modules looks at this key, and so changes it."""

        def __hash__(self):
            added.append(f"kernlet_test_{len(added)}")
            sys.modules[added[-1]] = gc
            return 0

    def step(x):
        return gemm.matmul(gemm.quantize(x, "fp8-row"), x.T)[: kl.cdiv(x.shape[0], 2)]

    added, key, x = [], Importing("kernlet_test"), torch.ones(4, 16)
    sys.modules[key] = gc
    try:
        result = torch.compile(step, fullgraph=True, dynamic=True, backend="eager")(x)
    finally:
        del sys.modules[key]
        for name in added:
            del sys.modules[name]
    assert result.tolist() == 2 * [4 * [16]]


def test_a_call_that_cannot_be_traced_is_a_graph_break_with_its_gradient():
    x, bias = torch.ones(2, 2, requires_grad=True), np.ones(2, "float32")
    function = torch.compile(lambda x: plus(x.sin(), x, bias).cos(), backend="aot_eager")
    gradients = (torch.autograd.grad(y.sum(), x) for y in (function(x), (x.sin() @ x + 1).cos()))
    torch.testing.assert_close(*gradients)


def test_export_and_dispatch_modes(model):
    inputs = batch(model, 9)
    with FlopCounterMode(display=False):
        assert_trains_alike(model, model, inputs)
    program = torch.export.export(model, inputs)
    assert_trains_alike(model, program.module(), inputs)
    with pytest.warns(RuntimeWarning, match="none is recorded in a graph that has been decomposed"):
        torch.testing.assert_close(program.run_decompositions().module()(*inputs), model(*inputs))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    "function", [lambda x: plus(x, x), lambda x: gemm.quantize(x, "int4").values]
)
def test_jit_trace_is_refused(device, function):
    with pytest.raises(kl.Error, match=r"torch\.jit\.trace would record"):
        torch.jit.trace(function, torch.ones(16, 16, device=device))


def test_errors_are_the_same_with_a_gradient():
    x, w = torch.ones(3, 4).double(), torch.ones(4, 5).double().requires_grad_()
    with pytest.raises(kl.ArgumentTypeError, match=r"shape \(3, 4\)"):
        plus(x, w)


def test_a_parameter_is_no_constant_of_softplus():
    beta, x = torch.nn.Parameter(torch.tensor(2.0)), torch.ones(2, 2)
    with pytest.raises(kl.ArgumentTypeError, match="beta and threshold are plain numbers"):
        gemm.fused(lambda acc: gemm.softplus(acc, beta))(x, x)


@pytest.mark.parametrize("is_compiled", [False, True])
def test_out_warns_once_that_it_records_nothing(device, is_compiled):
    fused = gemm.fused(lambda acc: acc)
    function = compiled(lambda *x, out: fused(*x, out=out), device) if is_compiled else fused
    x, out = torch.ones(2, 2, device=device, requires_grad=True), torch.empty(2, 2, device=device)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with torch.no_grad():
            function(x, x, out=out)
        assert not any(x.category is RuntimeWarning for x in caught)
        for _ in range(2):
            assert function(x, x, out=out.zero_()).tolist() == [[2, 2], [2, 2]]
    assert sum("none is recorded with out=" in str(x.message) for x in caught) == 1
    assert not out.requires_grad


def test_other_derivatives_are_refused(device):
    x, w = (torch.ones(2, 2, device=device, requires_grad=True) for _ in range(2))
    (slope,) = torch.autograd.grad(swiglu(x, w.detach(), w.detach()).sum(), x, create_graph=True)
    with pytest.raises(kl.Error, match="no second derivative"):
        torch.autograd.grad(slope.sum() + x.sum(), x)
    (slope,) = torch.autograd.grad(plus(x, w).sum(), x, create_graph=True)
    with pytest.raises(kl.Error, match="no second derivative"):
        (slope.sum() + w.sum()).backward()
    with torch.autograd.forward_ad.dual_level(), pytest.raises(kl.Error, match="forward-mode"):
        plus(torch.autograd.forward_ad.make_dual(x.detach(), x.detach()), w.detach())
    with pytest.raises(kl.Error, match=r"does not work under torch\.func"):
        torch.func.grad(lambda x: plus(x, w).sum())(x)

    operator = kl.torch.product_op("kernlet_test::no_tangent", swiglu)
    with pytest.raises(kl.Error, match="forward-mode"):
        torch.func.jvp(lambda x: operator(x, x, x), (x.detach(),), (x.detach(),))

    def chunked(x):
        return kl.torch.linear_cross_entropy(x, w, torch.arange(2, device=device), chunk_rows=1)

    with pytest.raises(kl.Error, match="forward-mode"):
        torch.func.jvp(chunked, (x.detach(),), (x.detach(),))


def test_a_repeated_call_follows_its_values_layouts_and_wanted_gradients(device):
    generator = torch.Generator().manual_seed(0)
    for step in range(24):
        x, w, bias = (torch.randn(n, generator=generator).to(device) for n in [(8, 8), (8, 8), 8])
        w, scale = w.T if step % 2 else w, float(step)
        leaves = [leaf.requires_grad_() for leaf in [(x,), (w, bias), (x, w, bias)][step % 3]]
        expected = ((x @ w + bias).tanh() * scale).square().sum()
        found = scaled_and_summed(x, w, bias, scale)[1].sum()
        gradients = (torch.autograd.grad(loss, leaves) for loss in (found, expected))
        torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-2)


def test_a_repeated_call_runs_none_of_the_packages_python(device):
    x = torch.ones(4, 4, device=device, requires_grad=True)
    first, modules = plus(x, x, 1.0), set()
    sys.setprofile(lambda frame, *_: modules.add(frame.f_globals["__name__"].partition(".")[0]))
    second = plus(x, x, 2.0)
    sys.setprofile(None)
    assert "kernlet" not in modules
    assert torch.equal(second, first + 1)
    assert (torch.autograd.grad(second.sum(), x)[0] == 8).all()


def test_a_function_that_has_been_trained_can_be_dropped(device):
    def train():
        function = gemm.fused(lambda acc: gemm.tanh(acc))
        x = torch.ones(4, 4, device=device, requires_grad=True)
        for _ in range(2):
            (function(x, x) + gemm.chain(function, function)((x, x), (x,))).sum().backward()

    def count():
        gc.collect()
        return sum(type(x).__name__ in ("Derived", "Stage") for x in gc.get_objects())

    before = count()
    train()
    assert count() == before


def test_a_changed_input_is_noticed(device):
    x, w = torch.ones(2, 2, device=device), torch.ones(2, 2, device=device, requires_grad=True)
    y = plus(x, w).relu_()
    x.add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


@pytest.mark.parametrize("is_compiled", [False, True])
def test_an_operator_has_the_gradient_and_autocast_until_the_user_gives_one(device, is_compiled):
    operator = kl.torch.product_op("test::scaled_and_summed", scaled_and_summed)
    x, w = (torch.randn(8, 8, device=device, requires_grad=True) for _ in range(2))

    def gradient(function):
        function = compiled(function, device) if is_compiled else function
        h, squares = function(x, w.T, None)
        return torch.autograd.grad(h.sum() + squares.sum(), x)[0]

    def cast(x):
        with torch.autocast(device, torch.bfloat16):
            return operator(x, w, None)[0]

    torch.testing.assert_close(gradient(lambda *x: operator(*x)), gradient(scaled_and_summed))
    assert (compiled(cast, device) if is_compiled else cast)(x).dtype == torch.bfloat16
    operator.register_autograd(lambda ctx, dh, dsquares: (7 * dh, None, None))
    torch.compiler.reset()
    assert (gradient(lambda *x: operator(*x)) == 7).all()


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize("chunk_rows", [None, 1, 12])
def test_linear_cross_entropy(model, reduction, chunk_rows):
    x, target = batch(model, 3, 11)
    x, weight = (30 * x).requires_grad_(), model.head.weight
    target[0, :5] = 7
    options = {"ignore_index": 7, "reduction": reduction}
    ours = kl.torch.linear_cross_entropy(x, weight, target, chunk_rows=chunk_rows, **options)
    exact = functional.cross_entropy((x.double() @ weight.double().T).mT, target, **options)
    seed = torch.rand_like(ours)
    results = [
        (y.float(), torch.autograd.grad((y * seed).sum(), (x, weight))) for y in (ours, exact)
    ]
    torch.testing.assert_close(*results, atol=1e-3, rtol=1e-4)


def test_chunks_compile_and_save_no_logits(model, device):
    def loss(x, target):
        return kl.torch.linear_cross_entropy(x, model.head.weight, target, chunk_rows=8)

    x, target = batch(model, 40)
    sizes = []
    with torch.autograd.graph.saved_tensors_hooks(
        lambda x: sizes.append(x.numel()) or x, lambda x: x
    ):
        expected = torch.autograd.grad(loss(x, target), model.head.weight)
    assert max(sizes) == model.head.weight.numel() < 40 * 50
    ours = torch.autograd.grad(compiled(loss, device)(x, target), model.head.weight)
    torch.testing.assert_close(ours, expected)
