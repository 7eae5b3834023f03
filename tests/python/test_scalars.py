import copy
import itertools
import math
import operator
import pickle
import random

import ml_dtypes
import numpy as np
import pytest
import torch

import kernlet as kl
from support.kernels import taking

INTEGERS = {
    getattr(kl, f"{s.title()}{n}"): np.dtype(f"{s}{n}")
    for s in ("int", "uint")
    for n in (8, 16, 32, 64)
}
SMALL_FLOATS = {
    kl.Float16: np.dtype("float16"),
    kl.BFloat16: np.dtype(ml_dtypes.bfloat16),
    kl.Float8E4M3FN: np.dtype(ml_dtypes.float8_e4m3fn),
    kl.Float8E5M2: np.dtype(ml_dtypes.float8_e5m2),
}
FLOATS = {**SMALL_FLOATS, kl.Float32: np.dtype("float32"), kl.Float64: np.dtype("float64")}
ALL = {kl.Boolean: np.dtype("bool"), **INTEGERS, **FLOATS}

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def unsigned(cls):
    return getattr(kl, f"Uint{cls.width}")


def same(a, b):
    return (type(a), repr(a)) == (type(b), repr(b))


@pytest.mark.parametrize(("cls", "dtype"), INTEGERS.items())
def test_integers_wrap_as_numpy_casts(cls, dtype):
    generator = random.Random(0)
    values = [sign * 2**n + d for n in range(63) for d in (-1, 0, 1) for sign in (1, -1)]
    for value in values + [generator.getrandbits(64) - 2**63 for _ in range(500)]:
        expected = int(np.array(value).astype(dtype))
        for given in (value, np.int64(value), kl.Int64(value), value + 2**64, value - 2**200):
            assert cls(given).value == expected


def test_floats_and_bools_to_integers():
    assert [kl.Int8(x).value for x in (2.9, -2.9, 200.5, 1e300, True, np.float16(-3.5))] == [
        2,
        -2,
        -56,
        0,
        1,
        -3,
    ]
    assert [kl.Boolean(x).value for x in (0, 256, 2**64, 0.5, -0.0, math.nan)] == [
        False,
        True,
        True,
        True,
        False,
        True,
    ]
    for convert in (kl.Int32, lambda x: int(kl.Float32(x))):
        with pytest.raises(kl.ArgumentValueError):
            convert(math.nan)
        with pytest.raises(kl.ArgumentOverflowError):
            convert(-math.inf)


@pytest.mark.parametrize(("cls", "dtype"), SMALL_FLOATS.items())
def test_every_bit_pattern(cls, dtype):
    patterns = np.arange(2**cls.width, dtype=f"u{dtype.itemsize}")
    scalars = [unsigned(cls)(bits).bitcast(cls) for bits in patterns.tolist()]
    assert [repr(x.value) for x in scalars] == list(
        map(repr, patterns.view(dtype).astype(float).tolist())
    )
    restored = pickle.loads(pickle.dumps(scalars))
    assert [x.bitcast(unsigned(cls)).value for x in restored] == patterns.tolist()


@pytest.mark.parametrize(("cls", "dtype"), SMALL_FLOATS.items())
def test_every_tie_and_its_neighbours(cls, dtype):
    values = np.arange(2 ** (cls.width - 1), dtype=f"u{dtype.itemsize}").view(dtype).astype(float)
    finite = values[np.isfinite(values)]
    # The step past the largest value is where overflow begins.
    steps = np.append(finite, 2 * finite[-1] - finite[-2])
    ties = (steps[:-1] + steps[1:]) / 2

    def rounded(numbers):
        return np.array([cls(x).value for x in numbers.tolist()])

    for numbers in (ties, -ties, np.array([math.inf, -1e300, 5e-324, math.nan])):
        np.testing.assert_array_equal(rounded(numbers), numbers.astype(dtype).astype(float))
    # One double away from a tie, a detour through float32 would land on it.
    np.testing.assert_array_equal(rounded(np.nextafter(ties, 0)), finite)
    np.testing.assert_array_equal(
        rounded(np.nextafter(ties, math.inf)), steps[1:].astype(dtype).astype(float)
    )


@pytest.mark.parametrize(
    ("a", "b", "result"),
    [
        (kl.Int8(1), kl.Int16(1), kl.Int16),
        (kl.Int32(1), kl.Uint32(1), kl.Uint32),
        (kl.Int64(1), kl.Uint32(1), kl.Int64),
        (kl.Boolean(1), kl.Int8(1), kl.Int8),
        (kl.Boolean(1), True, kl.Boolean),
        (kl.Int8(1), 1, kl.Int32),
        (kl.Int8(1), 2**31, kl.Int64),
        (kl.Int8(1), 1.0, kl.Float32),
        (kl.Float16(1), 1.0, kl.Float32),
        (kl.Float16(1), kl.BFloat16(1), kl.Float16),
        (kl.Float8E5M2(1), kl.Float8E4M3FN(1), kl.Float16),
        (kl.Int8(1), kl.BFloat16(1), kl.BFloat16),
        (kl.Int16(1), kl.BFloat16(1), kl.Float16),
        (kl.Int32(1), kl.Float16(1), kl.Float32),
        (kl.Int64(1), kl.Float32(1), kl.Float64),
        (kl.Int8(1), np.int16(1), kl.Int16),
        (kl.Float32(1), np.float64(1), kl.Float64),
    ],
)
def test_promotion(a, b, result):
    assert type(a + b) is type(b * a) is result


@pytest.mark.parametrize(("left", "right"), list(itertools.product(INTEGERS, repeat=2)))
def test_integer_operators_are_pythons_then_wrap(left, right):
    generator, common = random.Random(0), type(left(0) + right(0))
    names = ["add", "sub", "mul", "floordiv", "mod", "and_", "or_", "xor"]
    edges = [1, -1, 2**63, 2**31, 2**7, 7]
    for _ in range(60):
        a, b = (
            cls(generator.choice([*edges, generator.getrandbits(64) | 1])) for cls in (left, right)
        )
        x, y, count = common(a).value, common(b).value, right(generator.randrange(70))
        for function in (getattr(operator, name) for name in names if y):
            assert same(function(a, b), common(function(x, y)))
        for function in (operator.lshift, operator.rshift, operator.pow):
            assert same(function(a, count), common(function(x, count.value)))
        for function in (operator.neg, operator.abs, operator.invert, operator.pos):
            assert same(function(a), left(function(a.value)))
        for function in (
            operator.lt,
            operator.le,
            operator.eq,
            operator.ne,
            operator.gt,
            operator.ge,
        ):
            assert function(a, b) is function(a.value, b.value)


@pytest.mark.parametrize(("cls", "dtype"), FLOATS.items())
def test_float_operators(cls, dtype):
    generator = random.Random(0)
    for _ in range(500):
        a, b = (cls(generator.choice([1, -1]) * generator.uniform(0.1, 20)) for _ in range(2))
        for function in (operator.add, operator.sub, operator.mul, operator.truediv):
            assert function(a, b).value == float(function(dtype.type(a.value), dtype.type(b.value)))
        for ours, theirs in zip(divmod(a, b), divmod(a.value, b.value), strict=True):
            assert same(ours, cls(theirs))


def test_operators_at_their_edges():
    assert same(kl.Int64(1) / kl.Int64(3), kl.Float32(1 / 3))
    assert same(kl.Float64(0.1) + 0.1, kl.Float64(0.2))
    assert same(kl.Float32(1) + 2**70, kl.Float64(2.0**70))
    assert same(10 - kl.Int8(3), kl.Int32(7))
    assert same(kl.Int32(2) ** -1, kl.Int32(0))
    assert same(-kl.Float16(0), kl.Float16(-0.0))
    assert same(~kl.Boolean(True), kl.Boolean(False))
    assert (
        (kl.Int32(2) * np.arange(3)).tolist() == (np.arange(3) * kl.Int32(2)).tolist() == [0, 2, 4]
    )
    assert kl.Int8(2) * [0] == [0, 0]
    for divide in (operator.truediv, operator.floordiv, operator.mod):
        for cls in (kl.Int32, kl.Float32):
            with pytest.raises(ZeroDivisionError):
                divide(cls(1), 0)


@pytest.mark.parametrize(
    "bad",
    [
        lambda: kl.Int32("5"),
        lambda: kl.Int32(None),
        lambda: kl.Int32(),
        lambda: kl.Int32(value=1),
        lambda: kl.Float32(1j),
        lambda: kl.Float32(np.ones(1)),
        lambda: kl.Float32(10**400),
        lambda: kl.Float32(1) & 1,
        lambda: kl.Int32(1) << -1,
        lambda: -kl.Boolean(1),
        lambda: kl.Int32(1).bitcast(kl.Float64),
        lambda: kl.Uint8(2).bitcast(kl.Boolean),
        lambda: kl.Int32(1).to("complex64"),
    ],
)
def test_bad_input(bad):
    with pytest.raises(kl.Error):
        bad()


def test_comparisons_and_hashes():
    assert len({cls(1) for cls in ALL} | {1}) == 1
    assert kl.Float32(0.1) == 0.1
    assert kl.Float32(0.1) != kl.Float64(0.1)
    assert kl.Int64(2**53 + 1) > 2.0**53
    assert kl.Int64(0) != 2**64
    assert kl.Int32(1) != "1"
    nan = kl.Float16(math.nan)
    assert (nan == nan, nan < 1, nan != nan, nan in {nan}) == (False, False, True, True)


def test_conversions():
    x = kl.Float32(1.5)
    assert (int(x), float(x), bool(x), x.to(int), x.to(float)) == (1, 1.5, True, 1, 1.5)
    for dtype in (kl.Float16, "float16", np.float16, torch.float16):
        assert same(x.to(dtype), kl.Float16(1.5))
    assert same(x.bitcast(kl.Uint32), kl.Uint32(0x3FC00000))
    assert math.floor(kl.Int64(2**60 + 1)) == math.ceil(kl.Int64(2**60 + 1)) == 2**60 + 1
    assert (round(kl.Float32(2.5)), round(kl.Float64(2.25), 1), math.trunc(-x)) == (2, 2.2, -1)
    assert (np.ones(2, "f4") * x).dtype == np.full(2, x).dtype == np.float32
    assert kl.Float32(math.inf) != 1e300
    assert "abc"[kl.Uint8(1)] + "abc"[kl.Boolean(0)] == "ba"
    with pytest.raises(TypeError):
        operator.index(x)
    assert [repr(v) for v in (kl.Int8(-1), kl.Float32(0.1), kl.Boolean(1), kl.BFloat16(2))] == [
        "Int8(-1)", "Float32(0.1)", "Boolean(True)", "BFloat16(2.0)",
    ]  # fmt: skip
    assert f"{x} {x:.2f} {kl.Uint8(255):x}" == "1.5 1.50 ff"


@pytest.mark.parametrize(("cls", "dtype"), ALL.items())
def test_each_class_is_a_dtype_and_immutable(driver, cls, dtype):
    assert np.dtype(cls) == kl.empty(1, cls).dtype == dtype
    x = cls(1)
    assert isinstance(x, kl.Scalar)
    assert same(pickle.loads(pickle.dumps(x)), copy.deepcopy(x))
    with pytest.raises(AttributeError):
        x.value = 2
    for base in (cls, kl.Scalar):
        with pytest.raises(TypeError):
            type("Derived", (base,), {})


def test_a_stored_pickle_opens():
    assert same(pickle.loads(b"ckernlet\nInt16\n(I-5\ntR."), kl.Int16(-5))


def test_as_arguments(driver):
    taking("long long, double")[kl.Int32(2), 1](kl.Int8(-1), kl.Float16(0.1))
    assert driver.launch().parameters == [b"\xff" * 8, np.float64(np.float16(0.1)).tobytes()]
    with pytest.raises(OverflowError, match=r"the kernlet.Int64 4294967296"):
        taking("int")[1, 1](kl.Int64(2**32))
