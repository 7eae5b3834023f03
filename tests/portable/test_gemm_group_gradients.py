"""Gradients through groups and past quantised matrices, against torch's in float64."""

import warnings

import ml_dtypes
import numpy as np
import pytest
import torch
from torch.nn import functional

import kernlet as kl
from kernlet import gemm

SIZES = [0, 19, 0, 3, 40, 0]
ROWS = 70


@gemm.fused(weights=2)
def gated(gate, up, bias, gain, shared, per_row):
    return gemm.silu(gate + bias) * (up * gain + shared) * per_row


@gemm.fused
def with_statistics(acc, residual):
    h = acc + residual
    return h, gemm.sum(h * h, -1), gemm.amax(h, -2)


scaled = gemm.fused(lambda acc, scale: acc * scale)
plus = gemm.fused(lambda acc, bias: gemm.tanh(acc + bias))


@pytest.fixture(autouse=True)
def _fresh():
    torch.manual_seed(0)
    yield
    torch.compiler.reset()


def leaves(device, *shapes):
    return [torch.randn(shape, device=device).div(2).requires_grad_() for shape in shapes]


class Routing:
    def __init__(self, device, sizes=SIZES):
        sizes = torch.tensor(sizes, device=device)
        self.ends, self.owners = sizes.cumsum(0).int(), torch.repeat_interleave(sizes)
        self.gather = torch.randint(0, 11, (ROWS,), device=device)
        self.gather[[2, 30]] = torch.tensor([-1, 12], device=device)

    def gathered(self, x):
        return x[self.gather.clamp(0, 11)] * ((self.gather >= 0) & (self.gather < 12))[:, None]

    def product(self, x, w):
        return torch.einsum("mk,mkn->mn", x[: len(self.owners)], w[self.owners])

    def of_rows(self, x):
        return x[self.owners, 0] if x.dim() == 3 else x[: len(self.owners)]

    def padded(self, x):
        return functional.pad(x, (0, 0) * (x.dim() - 1) + (0, ROWS - len(x)))


def outcome(function, inputs):
    results = function(*inputs)
    results = results if isinstance(results, tuple) else (results,)
    seeds = [torch.arange(x.numel(), device=x.device).sin().view(x.shape).to(x) for x in results]
    return *results, *torch.autograd.grad(results, inputs, seeds)


def assert_same_as(plain, function, inputs, tolerance=1e-4):
    expected = outcome(plain, [x.detach().double().requires_grad_() for x in inputs])
    found = outcome(function, inputs)
    for ours, theirs in zip(found, expected, strict=True):
        assert ours.shape == theirs.shape
        assert (ours - theirs).norm() <= tolerance * theirs.norm()
    # The second call takes a shorter way.
    assert all(map(torch.equal, found, outcome(function, inputs)))


def as_it_is(function):
    return function


def compiled(function):
    return torch.compile(function, fullgraph=True, backend="aot_eager")


@pytest.mark.parametrize("wrap", [as_it_is, compiled])
def test_a_chain_of_experts(device, wrap):
    routing = Routing(device)
    inputs = leaves(
        device, (12, 24), (6, 40, 24), (6, 40, 24), (6, 1, 40), (6, 1, 1), (40,), (ROWS, 1)
    )
    inputs += leaves(device, (6, 40, 16), (6, 1, 16))

    def ours(x, gate, up, bias, gain, shared, per_row, down, down_bias):
        tokens = gemm.Grouped(x, routing.ends, gather=routing.gather)
        first = tokens, gate.mT, up.mT, bias, gain, shared, per_row
        return chain(first, (down, down_bias))

    def plain(x, gate, up, bias, gain, shared, per_row, down, down_bias):
        x, each = routing.gathered(x), routing.of_rows
        h = functional.silu(routing.product(x, gate.mT) + each(bias))
        h = h * (routing.product(x, up.mT) * each(gain) + shared) * each(per_row)
        return routing.padded((routing.product(h, down) + each(down_bias)).tanh())

    chain = gemm.chain(gated, plus)
    assert_same_as(plain, wrap(ours), inputs)


@pytest.mark.parametrize("gathers", [False, True])
def test_reductions_and_a_residual(device, gathers):
    routing = Routing(device)

    def ours(x, w, residual):
        gather = routing.gather if gathers else None
        return with_statistics(gemm.Grouped(x, routing.ends, gather=gather), w, residual)

    def plain(x, w, residual):
        h = routing.product(routing.gathered(x) if gathers else x, w) + routing.of_rows(residual)
        return routing.padded(h), routing.padded((h * h).sum(-1)), h.amax(0)

    assert_same_as(
        plain, ours, leaves(device, (12 if gathers else ROWS, 24), (6, 24, 40), (ROWS, 40))
    )


@pytest.mark.parametrize("wrap", [as_it_is, compiled])
def test_a_residual_gets_no_gradient_past_the_last_end(device, wrap):
    routing = Routing(device)
    add = gemm.fused(lambda acc, residual: acc + residual)

    def ours(x, w, residual):
        return add(gemm.Grouped(x, routing.ends), w, residual)

    def plain(x, w, residual):
        return routing.padded(routing.product(x, w) + routing.of_rows(residual))

    assert_same_as(plain, wrap(ours), leaves(device, (ROWS, 24), (6, 24, 40), (ROWS, 40)))


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
@pytest.mark.parametrize("size", [(1100, 3, 13), (50, 9, 264), (2100, 700, 16), (4100, 33000, 8)])
def test_a_gathers_gradient_adds_its_rows_in_order(device, size, dtype):
    rows, count, width = size
    generator = torch.Generator().manual_seed(rows)
    gather = torch.randint(-2, count + 2, (rows,), generator=generator)
    # These would be in range if they were cut to fewer bits.
    gather[:2] = torch.tensor([1 << 16, 1 << 32 if dtype == torch.int64 else -(1 << 16)])
    gather[-1] = 1
    seed, expected = torch.randn(rows, width, generator=generator), torch.zeros(count, width)
    for source, row in zip(gather.tolist(), seed, strict=True):
        if 0 <= source < count:
            expected[source] += row

    x = torch.zeros(count, width, device=device, requires_grad=True)
    ends = torch.tensor([rows], dtype=torch.int32, device=device)
    a = gemm.Grouped(x, ends, gather=gather.to(device, dtype))
    gemm.matmul(a, torch.eye(width, device=device)[None]).backward(seed.to(device))
    assert torch.equal(x.grad.cpu(), expected)


def test_autocast_takes_the_matrix_of_a_grouped(device):
    routing = Routing(device)

    def ours(x, w):
        with torch.autocast(device, torch.bfloat16):
            result = gemm.matmul(gemm.Grouped(x, routing.ends), w.mT)
        assert result.dtype == torch.bfloat16
        return result

    inputs = leaves(device, (ROWS, 24), (6, 40, 24))
    assert_same_as(lambda x, w: routing.padded(routing.product(x, w.mT)), ours, inputs, 0.01)


@pytest.mark.parametrize("wrap", [as_it_is, compiled])
def test_a_and_the_operands_train_over_frozen_quantised_experts(device, wrap):
    routing = Routing(device)
    frozen = gemm.quantize(torch.randn(6, 140, 150, device=device), "fp8-block")
    frozen.scales.requires_grad_()
    weights = frozen.dequantize(torch.float32).double()

    def ours(x, scale):
        return scaled(gemm.Grouped(x, routing.ends), frozen.mT, scale)

    def plain(x, scale):
        return routing.padded(routing.product(x, weights.mT) * routing.of_rows(scale))

    assert_same_as(plain, wrap(ours), leaves(device, (ROWS, 150), (ROWS, 1)))


def test_weights_train_on_quantised_activations(device):
    x = gemm.quantize(torch.randn(2, 9, 150, device=device), "fp8-group")
    plain = x.dequantize(torch.float32).double()
    assert_same_as(lambda w: plain @ w.T, lambda w: gemm.matmul(x, w.T), leaves(device, (20, 150)))


def test_numpy_arrays_may_change_before_the_backward_pass():
    x, w = torch.ones(4, 8), torch.ones(2, 8, 3, requires_grad=True)
    ends, scale = np.array([1, 4], np.int32), np.array([3, 2, 1], ml_dtypes.bfloat16)[::-1]
    y = scaled(gemm.Grouped(x, ends), w, scale)
    ends[0], scale[:] = 3, 0
    y.sum().backward()
    assert w.grad[:, 0].tolist() == [[1, 2, 3], [3, 6, 9]]


def test_a_trains_over_fp8_weights_in_numpy_arrays():
    frozen = gemm.quantize(np.full((5, 40), 448, np.float32), "fp8-block")
    x = torch.ones(2, 40, requires_grad=True)
    gemm.matmul(x, frozen.T).sum().backward()
    assert (x.grad == 5 * 448).all()


@pytest.mark.parametrize("wrap", [as_it_is, compiled])
def test_quantising_warns_that_it_drops_a_gradient(device, wrap):
    (x,) = leaves(device, (4, 128))
    values_of = wrap(lambda x: gemm.quantize(x, "fp8-group").values)
    with pytest.warns(RuntimeWarning, match="x needs a gradient, but none is recorded"):
        values_of(x)
    with pytest.warns(RuntimeWarning, match="x needs a gradient, but none is recorded"):
        gemm.quantize_nvfp4(x)
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        values_of(x)


def test_what_has_no_gradient_says_so(device):
    x, w = leaves(device, (ROWS, 24), (ROWS, 128))
    with pytest.raises(kl.Error, match="whose B is a Grouped has no derivative"):
        gemm.matmul(x.T, gemm.Grouped(w, Routing(device).ends))
    quantizing = gemm.fused(lambda acc: gemm.quantize(acc, "fp8-group"))
    with pytest.warns(RuntimeWarning, match="none is recorded where a result is quantised"):
        assert quantizing(x.T, w).shape == (24, 128)
