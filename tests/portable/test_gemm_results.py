"""Several results, reductions, indices, pairs and shapes, with no gradient."""

import pytest
import torch

import kernlet as kl
from kernlet import gemm


@pytest.fixture
def integers(device):
    """Small ones, so that every sum is exact. The GPU's get the Hopper engine."""
    generator = torch.Generator().manual_seed(0)
    usual = torch.bfloat16 if device == "cuda" else torch.float32
    return lambda *shape, dtype=usual: torch.randint(-2, 3, shape, generator=generator).to(
        device, dtype
    )


def assert_equal(ours, exact):
    torch.testing.assert_close(ours.double(), exact.double(), rtol=0, atol=0, equal_nan=True)


@gemm.fused
def add_and_square(acc, residual):
    h = acc + residual
    return h, gemm.sum(h * h, axis=-1)


@gemm.fused
def every_reduction(acc):
    functions = gemm.sum, gemm.amax, gemm.amin, gemm.logsumexp
    return tuple(f(acc, axis) for f in functions for axis in (-1, -2))


plus = gemm.fused(lambda acc, bias=None: acc + bias)


@pytest.mark.parametrize(
    "size", [(1, 1, 1), (17, 129, 8), (70, 33, 3), (130, 264, 16), (3, 4, 0)], ids=str
)
def test_each_reduction_at_ragged_sizes(integers, size):
    m, n, k = size
    a, b = integers(2, m, k), integers(k, n)
    exact = a.double() @ b.double()
    functions = torch.sum, torch.amax, torch.amin, torch.logsumexp
    expected = [f(exact, axis).float() for f in functions for axis in (-1, -2)]
    torch.testing.assert_close(list(every_reduction(a, b)), expected)


def test_reductions_of_nothing_infinities_and_nan(integers):
    results = every_reduction(integers(2, 3), integers(3, 0))
    assert [x.tolist() for x in results[::2]] == [
        [x] * 2 for x in (0, -torch.inf, torch.inf, -torch.inf)
    ]
    assert [x.shape for x in results[1::2]] == [(0,)] * 4

    x = integers(5, 300, dtype=torch.float32) * 100 - 300
    x[0], x[1, :200], x[2, 150], x[3, 7] = -torch.inf, -torch.inf, torch.inf, torch.nan
    function = gemm.fused(lambda acc, x: (gemm.logsumexp(acc + x, -1), gemm.amax(acc + x, -1)))
    results = function(integers(5, 8) * 0, integers(8, 300), x)
    torch.testing.assert_close(results, (x.logsumexp(-1), x.amax(-1)), equal_nan=True)


def test_outputs_may_be_given_one_by_one_and_replace_an_operand(integers):
    a, b, x = integers(40, 16), integers(16, 72), integers(40, 72)
    exact = a.double() @ b.double() + x
    squares = torch.zeros(40, 2, device=a.device)[:, 1]
    h, same = add_and_square(a, b, x, out=(None, squares), out_dtype=(torch.float32, None))
    assert (h.dtype, same is squares) == (torch.float32, True)
    assert_equal(squares, exact.square().sum(-1))
    version = squares._version
    add_and_square(a, b, x, out=(x, squares))
    assert_equal(x, exact)
    assert squares._version > version


def test_results_of_every_width_layout_and_item_size(integers):
    @gemm.fused
    def function(acc):
        even, odd = gemm.pairs(gemm.round(acc))
        twice = gemm.interleave(acc > 0, gemm.column())
        return even, odd, even > odd, twice, twice, -acc, acc, gemm.amax(twice, None, keepdims=True)

    dtypes = "int8", "float16", "bool", "int64", "int16", "float8_e4m3fn", "float32", "int32"
    a, b = integers(37, 8), integers(8, 160)
    exact = a.double() @ b.double()
    twice = torch.stack([exact > 0, torch.arange(160).to(exact).expand(37, -1)], -1).flatten(1)
    even, odd = exact[:, ::2], exact[:, 1::2]
    expected = (
        even,
        odd,
        even > odd,
        twice,
        twice,
        (-exact).to(torch.float8_e4m3fn),
        exact,
        twice.amax()[None, None],
    )
    results = function(a, b, out_dtype=dtypes)
    assert [str(x.dtype) for x in results] == [f"torch.{name}" for name in dtypes]
    by_columns = function(a, b, out=tuple(x.new_empty(x.shape[::-1]).T for x in results))
    for outs in (results, by_columns):
        for result, value in zip(outs, expected, strict=True):
            assert_equal(result, value)


def test_rotary_embeddings(integers):
    @gemm.fused
    def rotate(acc, bias, angle):
        x, y = gemm.pairs(acc + bias)
        cos, sin = gemm.cos(angle), gemm.sin(angle)
        return gemm.interleave(x * cos - y * sin, x * sin + y * cos)

    a, b, bias = integers(33, 16), integers(16, 70), integers(70)
    angle = (torch.arange(33)[:, None] * 3000 * 0.7 ** torch.arange(35)).to(a.device)
    plain = torch.view_as_complex((a.double() @ b.double() + bias).view(33, 35, 2))
    exact = torch.view_as_real(plain * torch.exp(1j * angle.double())).flatten(1)
    torch.testing.assert_close(rotate(a, b, bias, angle, out_dtype=torch.float32), exact.float())


def test_sines_of_angles_of_any_size(device):
    angles = (
        torch.logspace(-30, 38, 4001, dtype=torch.float64) * (-1) ** torch.arange(4001)
    ).float()
    angles = torch.cat([angles, torch.tensor([0, torch.inf, torch.nan])]).to(device)
    function = gemm.fused(lambda acc, x: (gemm.sin(x), gemm.cos(x)))
    sin, cos = function(angles.new_empty(0), angles.new_empty(0, len(angles)), angles)
    exact = angles.double().sin().float(), angles.double().cos().float()
    torch.testing.assert_close((sin, cos), exact, rtol=0, atol=4e-7, equal_nan=True)
    torch.testing.assert_close(sin[:1700], exact[0][:1700], rtol=3e-7, atol=0)


def test_indices_are_exact_beyond_the_digits_of_a_float(integers):
    @gemm.fused
    def function(acc, target, first):
        return gemm.column() + first == target, gemm.row() * first + gemm.column()

    a, b, first = integers(3, 8), integers(8, 40), 2**40 + 1
    target = torch.tensor([[7], [-1], [39]], device=a.device)
    hits, places = function(a, b, target + first, first, out_dtype=(torch.bool, torch.int64))
    rows, columns = (torch.arange(size, device=a.device) for size in (3, 40))
    assert torch.equal(hits, columns == target)
    assert torch.equal(places, rows[:, None] * first + columns)


def test_a_batch_does_not_change_the_rows(integers):
    a, b = integers(3, 5, 8), integers(8, 4)
    rows = gemm.fused(lambda acc: gemm.row())(a, b, out_dtype=torch.int32)
    assert torch.equal(rows.cpu(), torch.arange(5, dtype=torch.int32)[:, None].expand(3, 5, 4))


def test_casts(device):
    dtypes = (
        torch.bfloat16,
        torch.float16,
        torch.float8_e4m3fn,
        torch.float8_e5m2,
        torch.int8,
        torch.bool,
    )
    function = gemm.fused(lambda acc, x: tuple(gemm.cast(x, dtype) for dtype in dtypes))
    x = torch.tensor([0, 0.3, -2.7, 2.5, 100.123, 1e4], device=device)
    results = function(x.new_empty(0), x.new_empty(0, 6), x)
    for result, dtype, largest in zip(results, dtypes, (1e4, 1e4, 448, 1e4, 127, 1), strict=True):
        assert_equal(result, x.clamp(max=largest).to(dtype))


@pytest.mark.parametrize(
    ("a", "b", "bias"),
    [
        ((8,), (8, 5), (5,)),
        ((4, 8), (8,), (4,)),
        ((8,), (8,), ()),
        ((8,), (3, 8, 5), (3, 1)),
        ((3, 4, 8), (8,), (3, 4)),
        ((2, 3, 4, 8), (8, 5), (5,)),
        ((2, 3, 4, 8), (8, 5), (3, 1, 5)),
        ((2, 1, 4, 8), (3, 8, 5), (2, 1, 4, 1)),
        ((2, 1, 3, 1, 2, 1, 4, 8), (2, 1, 2, 1, 3, 8, 5), (1,)),
        ((2, 0, 4, 8), (8, 5), (5,)),
    ],
    ids=str,
)
def test_shapes_follow_matmul(integers, a, b, bias):
    a, b, bias = integers(*a), integers(*b), integers(*bias)
    assert_equal(plus(a, b, bias), a.double() @ b.double() + bias)


def test_leading_axes_in_any_order(integers):
    heads = integers(2, 5, 3, 8).transpose(1, 2)
    out = integers(3, 2, 5, 5).transpose(0, 1)
    gemm.matmul(heads, heads.mT, out=out)
    assert_equal(out, heads.double() @ heads.double().mT)
    h, squares = add_and_square(heads, heads.mT, out)
    assert_equal(squares, (2 * out).double().square().sum(-1))
    assert_equal(h, 2 * out)


def test_none_as_an_operand(integers):
    @gemm.fused
    def function(acc, bias, scale=None):
        return bias + acc if scale is None else (acc + bias) * scale

    a, b, bias = integers(3, 8), integers(8, 4), integers(4)
    for _ in range(2):
        assert_equal(function(a, b, None), a @ b)
        assert_equal(function(a, b, bias), a @ b + bias)
        assert_equal(function(a, b, None, bias), a @ b * bias)
        assert_equal(function(a, b, bias, None), a @ b + bias)
        assert_equal(function(a, b, scale=2, bias=bias), 2 * (a @ b + bias))


def test_a_sequence_with_reductions_leading_axes_and_a_chain(integers):
    two = gemm.chain(plus, add_and_square)

    @kl.sequence
    def step(x, w, h, squares):
        add_and_square(x, w, h, out=(h, squares[0]))
        two((x, w, None), (w, 1.0), out=(h, squares[1]))

    for _ in range(3):
        x, w, h = integers(2, 5, 3, 8).transpose(1, 2), integers(8, 8), integers(2, 3, 5, 8)
        squares = integers(2, 2, 3, 5, dtype=torch.float32)
        first, second = x.double() @ w.double() + h, x.double() @ w.double() @ w.double() + 1
        step(x, w, h, squares)
        assert_equal(h, second)
        assert_equal(squares, torch.stack([first, second]).square().sum(-1))
