"""The portable engine, and through it the code that every engine gets for an epilogue."""

import math
import random
import types

import numpy as np
import pytest
import suite

import kernlet as kl
from kernlet import gemm
from support import gemm as products
from support.gemm import E4M3, E5M2, Case, assert_rounded, matrix


@pytest.fixture
def run(run):
    place = products.on_cpu if run is suite.on_cpu else products.on_gpu
    return lambda *arguments, **options: place(*arguments, **options | {"engine": "portable"})


@pytest.mark.parametrize(
    "case",
    [
        *(Case(size) for size in [(1, 1, 1), (70, 131, 37), (0, 5, 3), (5, 0, 3), (5, 7, 0)]),
        Case((33, 65, 17), orders="FCF", pad=3, offsets=(1, 3, 5)),
        Case((9, 11, 13), batches=((3,), (3,))),
        Case((9, 11, 13), batches=((3,), ())),
        Case((9, 11, 13), batches=((1,), (2,)), pad=2),
        Case((9, 11, 13), batches=((0,), (1,))),
        Case((33, 65, 17), b2="C"),
        Case((9, 11, 13), batches=((3,), ()), b2="F"),
        Case((9, 11, 0), batches=((), (2,)), b2="F"),
        Case((40, 50, 300), "float32", "float32"),
        Case((40, 50, 60), "float16", E4M3),
        Case((40, 50, 60), E4M3, "float16", b_dtype=E5M2),
    ],
    ids=str,
)
def test_against_float64(run, case):
    case.check(run)


def test_random_sizes_and_layouts(run):
    pick = random.Random(0)
    for _ in range(40):
        size = tuple(pick.choice([2, 3, 15, 64, 65, 130]) for _ in range(3))
        batches = pick.choice([((), ()), ((2,), ()), ((), (3,)), ((2,), (2,))])
        orders = pick.choice(["CF", "FC"]) + pick.choice("CF")
        Case(size, orders=orders, batches=batches, pad=pick.randrange(4)).check(run)


@pytest.mark.parametrize("offset", [0, 1])
def test_ones(run, offset):
    a = matrix((3, 7), "float16", offset=offset, values=1)
    out = matrix((3, 5), "float16")
    run(gemm.matmul, a, np.ones((7, 5), "float16"), out=out)
    assert out.tolist() == [[7] * 5] * 3


def test_a_value_used_twice(run):
    @gemm.fused
    def reuse(acc, bias):
        t = acc + bias
        return t * t + t

    a, out = np.ones((2, 2), "float32"), matrix((2, 2), "float32")
    run(reuse, a, a, np.ones(2, "float32"), out=out)
    assert (out == 12).all()


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def gelu(x, approximate="none"):
    if approximate == "tanh":
        return x * sigmoid(2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))
    return x * np.vectorize(math.erfc)(-x / math.sqrt(2)) / 2


NUMPY = types.SimpleNamespace(
    **{
        n: getattr(np, n)
        for n in ["where", "minimum", "maximum", "abs", "exp", "log", "sqrt", "tanh"]
    },
    clamp=lambda x, min=None, max=None: np.clip(x, min, max),
    rsqrt=lambda x: 1 / np.sqrt(x),
    relu=lambda x: np.maximum(x, 0),
    silu=lambda x: x * sigmoid(x),
    sigmoid=sigmoid,
    gelu=gelu,
)
EXPRESSIONS = [
    *(
        f"{a} {sign} {b}"
        for sign in ["+", "-", "*", "/", "<", "<=", ">", ">=", "==", "!="]
        for a, b in ("xy", "2x", "x2")
    ),
    *(
        f"g.{name}(x)"
        for name in [
            "abs",
            "exp",
            "log",
            "sqrt",
            "rsqrt",
            "tanh",
            "sigmoid",
            "relu",
            "silu",
            "gelu",
        ]
    ),
    *("g.gelu(x, approximate='tanh')", "g.minimum(x, y)", "g.maximum(x, y)", "g.maximum(1, x)"),
    *("g.clamp(x, -1, y)", "g.clamp(x, min=0.5)", "g.clamp(x, max=0.5)", "g.where(x, y, 3)"),
    *(
        "(x < 1) & (y > 0)",
        "(x < 1) | (y > 0)",
        "(x < 1) ^ (y > 0)",
        "~(x < y)",
        "-x",
        "+x",
        "abs(x)",
        "x - -1.5",
    ),
    *("x**2", "x**3", "x**-1", "2**x", "g.where(x > 0, x, -math.inf)", "x + math.nan", "x * 1e-9"),
]


def evaluate(expression, functions, x, y):
    return eval(expression, {"g": functions, "x": x, "y": y, "math": math})


@gemm.fused
def one_expression_a_row(acc, x, y, row):
    for index, expression in enumerate(EXPRESSIONS):
        acc = gemm.where(row == index, evaluate(expression, gemm, x, y), acc)
    return acc


def test_every_operation(run):
    special = [0, 2, -2, 1e-3, 80, -80, np.inf, -np.inf, np.nan]
    x = np.concatenate([np.repeat(special, 9), np.linspace(-9, 9, 400)]).astype("float32")
    y = np.concatenate([np.tile(special, 9), np.cos(range(400))]).astype("float32")
    rows, out = len(EXPRESSIONS), matrix((len(EXPRESSIONS), x.size), "float32")
    a, b = np.ones((rows, 1), "float32"), np.ones((1, x.size), "float32")
    run(one_expression_a_row, a, b, x, y, np.arange(rows)[:, None], out=out)
    for expression, result in zip(EXPRESSIONS, out, strict=True):
        with np.errstate(all="ignore"):
            expected = evaluate(expression, NUMPY, x.astype(float), y.astype(float))
        # 1 + erf(x) cancels for negative x, as it does in torch.
        slack = 3e-7 if expression == "g.gelu(x)" else 1e-30
        np.testing.assert_allclose(
            result, expected.astype("float32"), 2e-5, slack, err_msg=expression
        )


def test_a_residual_may_be_the_output(run):
    a, b, out = suite.normal(70, 9), suite.normal(9, 80), suite.normal(70, 80)
    expected = a.astype(float) @ b + out
    run(gemm.fused(lambda acc, residual: acc + residual), a, b, out, out=out)
    assert_rounded(out, expected, 1e-5)


def test_fp8_saturates_and_float16_overflows(run):
    a, b = np.array([[1e6], [-1e6]], "float32"), np.ones((1, 1), "float32")
    for dtype, largest in ((E5M2, 57344), ("float16", np.inf)):
        out = matrix((2, 1), dtype)
        run(gemm.matmul, a, b, out=out)
        assert out.astype(float).ravel().tolist() == [largest, -largest]


def test_other_numbers_and_sizes_compile_nothing(run):
    scaled = gemm.fused(lambda acc, scale, bias: acc * scale + bias)
    compiles = set()
    for size, scale in [(3, 2), (70, 0.5), (9, True), (2, np.float16(3)), (5, kl.Int8(-4))]:
        a, out = np.ones((size, size), "float32"), matrix((size, size), "float32")
        run(scaled, a, a, scale, np.ones(size, "float32"), out=out)
        assert (out == size * float(scale) + 1).all()
        compiles.add(kl.cache.stats().compiles)
    assert len(compiles) == 1


@pytest.mark.parametrize("size", [(3, 5, 16), (130, 257, 80), (0, 4, 32), (4, 4, 0)], ids=str)
def test_nvfp4(run, size):
    products.check_nvfp4(run, *size)
