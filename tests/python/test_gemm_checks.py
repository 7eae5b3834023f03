"""Calls that are refused, with nothing written."""

import random

import numpy as np
import pytest

import kernlet as kl
from kernlet import gemm
from support.arrays import torch_array
from support.gemm import random_nvfp4

plus = gemm.fused(lambda acc, bias: acc + bias)
times = gemm.fused(weights=2)(lambda first, second: first * second)


def ones(*shape, dtype="float32"):
    return np.ones(shape, dtype)


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"a": ones()}, TypeError, r"a: expected a vector, a matrix.*x\[None\]"),
        ({"a": ones(*[1] * 7, 3, 4)}, TypeError, "at most 8 axes.*Reshape"),
        ({"a": ones(4)}, ValueError, r"out: expected the shape \(5,\)"),
        ({"a": None}, TypeError, "a: expected an array"),
        ({"a": [[1.0]]}, TypeError, "a: expected an array, got a list"),
        ({"a": ones(3, 4, dtype="float64")}, TypeError, "expected float16.*got a float64"),
        ({"b": ones(4, 5, dtype="float16")}, TypeError, "b: expected float32, as a is"),
        ({"b": ones(5, 4)}, ValueError, "expected 4 rows.*w.T"),
        ({"a": ones(2, 3, 4), "b": ones(3, 4, 5)}, ValueError, "a batch of 2 or of 1"),
        ({"a": ones(3, 8)[:, ::2]}, ValueError, "row-major or column-major.*contiguous"),
        ({"b": ones(4, 5)[::-1]}, ValueError, "row-major or column-major"),
        ({"b": np.broadcast_to(ones(5), (4, 5))}, ValueError, "row-major or column-major"),
        ({"a": ones(49, dtype="u1")[1:].view("f4").reshape(3, 4)}, ValueError, "aligned to 4"),
        (
            {"bias": ones(3)},
            ValueError,
            r"bias: expected a shape that broadcasts to \(3, 5\).*\(3, 1\)",
        ),
        ({"bias": ones(2, 3, 5)}, ValueError, "broadcasts"),
        ({"bias": "x"}, TypeError, "a real number or an array"),
        ({"bias": 1j}, TypeError, "a real number or an array"),
        ({"bias": ones(5, dtype="complex64")}, TypeError, "real numbers"),
        ({"bias": torch_array(5)}, ValueError, "(?i)host|cpu"),
        ({"out": ones(5, 3)}, ValueError, r"out: expected the shape \(3, 5\)"),
        ({"out": ones(3, 5, dtype="int32")}, TypeError, "out: expected float16"),
        ({"out": read_only(ones(3, 5))}, ValueError, "writable"),
        ({"out": ones(3, 10)[:, ::2]}, ValueError, "row-major or column-major"),
        ({"out_dtype": "float16"}, TypeError, "out_dtype is float16, but out is a float32"),
        ({"out": None, "out_dtype": "int8"}, TypeError, "out_dtype: expected float16"),
        ({"out": None, "stream": 0}, ValueError, "stream= needs out="),
        ({"engine": "cublas"}, ValueError, "Choose from auto, cutlass"),
        ({"engine": "cutlass"}, ValueError, "needs a GPU.*portable"),
        ({"bais": 1}, TypeError, "bais.*The options are out"),
    ],
)
def test_refused(change, error, message):
    out = ones(3, 5)
    valid = {"a": ones(3, 4), "b": ones(4, 5), "bias": ones(5), "out": out}
    with pytest.raises(error, match="(?s)" * (message[:2] != "(?") + message) as caught:
        plus(**valid | change)
    assert isinstance(caught.value, kl.Error)
    assert (out == 1).all()
    assert (plus(**valid) == 5).all()


@pytest.mark.parametrize("count", [2, 4])
def test_the_wrong_number_of_operands(count):
    with pytest.raises(kl.ArgumentTypeError, match=r"\(a, b, bias\)"):
        plus(*[ones(2, 2)] * count)


@pytest.mark.parametrize(
    ("b2", "message"),
    [
        (ones(4, 6), r"b2: expected the shape of b1, \(4, 5\)"),
        (ones(4, 5, dtype="float16"), "b2: expected float32, as b1 is"),
        (ones(4, 10)[:, ::2], "b2: expected a row-major or column-major"),
        (2.0, "b2: expected an array"),
    ],
)
def test_a_second_weight_that_is_refused(b2, message):
    with pytest.raises(kl.Error, match=message):
        times(ones(3, 4), ones(4, 5), b2)
    assert (times(ones(3, 4), ones(4, 5), b2=ones(4, 5)) == 16).all()


def test_the_count_of_weights():
    with pytest.raises(kl.ArgumentValueError, match="weights is 1 or 2, got 3"):
        gemm.fused(weights=3)(lambda *sums: 0)
    with pytest.raises(kl.ArgumentTypeError, match="takes both accumulators"):
        gemm.fused(weights=2)(lambda acc: acc)
    with pytest.raises(kl.ArgumentTypeError, match=r"\(a, b1, b2\)"):
        times(ones(2, 2), ones(2, 2))
    with pytest.raises(kl.ArgumentValueError, match="apart from that of b2"):
        times(ones(2, 2), ones(2, 2), x := ones(2, 2), out=x)


def test_compiling_checks_out_as_a_call_does():
    with pytest.raises(kl.ArgumentValueError, match=r"out: expected the shape \(3, 5\)"):
        gemm.matmul.compile(ones(3, 4), ones(4, 5), out=ones(5, 3), arch="sm_90a")


def test_out_may_not_overlap_an_input():
    x, y = ones(4, 4), ones(4, 4)
    for inputs, name in [
        ((x, y, 0.0), "a"),
        ((y, x.T, 0.0), "b"),
        ((y, y, x[0]), "bias"),
        ((y, y, x.T), "bias"),
    ]:
        with pytest.raises(ValueError, match=f"memory apart from that of {name}"):
            plus(*inputs, out=x)


def test_blocks_of_one_matrix_are_refused_only_if_they_meet():
    pick, x, refused = random.Random(0), ones(9, 9), 0
    for _ in range(300):
        a, out = (x[i : i + 3, j : j + 3] for i, j in (pick.choices(range(7), k=2) for _ in "ab"))
        try:
            gemm.matmul(a, ones(3, 3) / 3, out=out)
            assert not np.shares_memory(a, out)
        except kl.ArgumentValueError:
            assert np.shares_memory(a, out)
            refused += 1
    assert 0 < refused < 300


@pytest.mark.parametrize(
    ("position", "change", "message"),
    [
        (0, lambda a: a.astype("float16"), "float4_e2m1fn_x2 or uint8"),
        (0, lambda a: a[:, :4], "a multiple of 8 columns"),
        (1, np.ascontiguousarray, "column-major"),
        (1, lambda b: b[:8], "16 rows"),
        (2, lambda scales: scales[:3], "a_scale: expected a contiguous array of 128 x 4"),
        (3, lambda scales: scales.astype("float32"), "b_scale: expected float8_e4m3fn"),
        (4, lambda alpha: ones(3), "alpha: expected a number"),
    ],
)
def test_nvfp4_refused(position, change, message):
    values, scales = random_nvfp4(3, 32)
    inputs = [values, values.T, scales, scales, 1.0]
    inputs[position] = change(inputs[position])
    with pytest.raises(kl.Error, match=message):
        gemm.nvfp4_matmul(*inputs)


def test_quantising_needs_whole_blocks():
    with pytest.raises(ValueError, match="a multiple of 16 columns"):
        gemm.quantize_nvfp4(ones(2, 24))
