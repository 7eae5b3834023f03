"""Tracing, calling conventions, results and pickles, on host arrays."""

import functools
import math
import pickle
import struct

import jax
import numpy as np
import pytest
import torch

import kernlet as kl
from kernlet import gemm
from support import ROOT
from support.gemm import E4M3, from_nvfp4

A = np.ones((2, 2), "float32")


@gemm.fused
def affine(acc, bias, scale=3):
    """Documented."""
    return gemm.relu(acc * scale + bias)


def test_it_is_traced_once():
    calls = []

    @gemm.fused
    def counted(acc):
        calls.append(acc)
        return acc

    assert [counted(A, A).tolist() for _ in range(2)] == [[[2, 2], [2, 2]]] * 2
    assert len(calls) == 1


def test_defaults_and_keywords():
    results = [
        affine(A, A, 1),
        affine(A, A, 1, 2),
        affine(A, b=A, scale=4, bias=1),
        affine(A, A, 1),
    ]
    assert [result[0, 0] for result in results] == [7, 5, 9, 7]
    assert (affine.__name__, affine.__doc__) == ("affine", "Documented.")


def test_any_number_of_operands():
    total = gemm.fused(lambda *values: sum(values))
    assert [total(A, A, *[1] * count)[0, 0] for count in (1, 16, 1)] == [3, 18, 3]
    with pytest.raises(ValueError, match="at most 16 operands, got 17"):
        total(A, A, *[1] * 17)


@pytest.mark.parametrize("number", [np.float32(3), np.array(3), np.dtype("bfloat16").type(3)])
def test_numpy_scalars_on_the_left(number):
    mixed = gemm.fused(lambda acc: (number - acc) + number / acc * (number > acc) + number**acc)
    assert mixed(A, A)[0, 0] == 11.5


def test_keyword_only_parameters_keep_their_defaults():
    for function in (gemm.gelu, functools.partial(gemm.gelu, approximate="tanh")):
        assert gemm.fused(function)(A, A)[0, 0] == pytest.approx(1.9545, abs=2e-4)


def test_methods_point_to_the_functions():
    with pytest.raises(AttributeError, match=r"no \.relu.*gemm\.relu"):
        gemm.fused(lambda acc: acc.relu())(A, A)


def test_equal_steps_are_computed_once():
    twice = gemm.fused(lambda acc, unused: gemm.exp(acc) + gemm.exp(acc))
    assert twice.compile(A, A, 1, arch="sm_75").source.count("expf") == 1


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda acc: acc if acc > 0 else 0, "gemm.where"),
        (lambda acc: max(acc, 0), "gemm.maximum"),
        (lambda acc: 0 < acc < 1, "gemm.where"),
        (lambda acc: math.exp(acc), "gemm.exp"),
        (lambda acc: np.exp(acc), "gemm.exp"),
        (lambda acc: torch.relu(acc), "gemm.relu"),
        (lambda acc: acc + A, "Pass arrays as operands"),
        (lambda acc: A + acc, "Pass arrays as operands"),
        (lambda acc: acc * 1j, "real numbers"),
        (lambda acc: None, "must return one value"),
        (lambda acc: [acc, acc], "must return one value or a tuple"),
        (lambda acc: (acc, None), "must return one value or a tuple"),
        (lambda acc: gemm.gelu(acc, approximate="fast"), '"none" or "tanh"'),
        (lambda: 1, "takes the accumulator"),
        (lambda acc, *, bias: acc, "by position"),
        (lambda acc, out: acc, "Rename the operand"),
        (3, "takes a function"),
    ],
)
def test_epilogues_that_cannot_be_traced(function, message):
    with pytest.raises(kl.Error, match=message):
        gemm.fused(function)(A, A)


def test_a_value_of_another_epilogue():
    kept = []
    gemm.fused(lambda acc: kept.append(acc) or acc)(A, A)
    with pytest.raises(ValueError, match="kept from another epilogue"):
        gemm.fused(lambda acc: acc + kept[0])(A, A)


@pytest.mark.parametrize("convert", [np.asarray, torch.from_numpy, jax.numpy.asarray])
def test_the_result_is_of_the_library_of_a(convert):
    result = gemm.matmul(convert(A), A)
    assert type(result) is type(convert(A))
    assert result.tolist() == [[2, 2], [2, 2]]


def test_the_dtype_of_the_result():
    narrow = torch.ones(2, 2).to(torch.float8_e4m3fn)
    assert gemm.matmul(narrow, narrow).dtype == torch.bfloat16
    assert gemm.matmul(A, A, out_dtype=kl.Float16).dtype == np.float16


def test_pickles_hold_the_expression():
    offset = 0.5
    local = gemm.fused(lambda acc, bias, scale=3: gemm.relu(acc * scale + bias) - offset)
    assert pickle.loads(pickle.dumps(local))(A, A, bias=1)[0, 0] == 6.5
    for builtin in (gemm.matmul, gemm.nvfp4_matmul):
        assert pickle.loads(pickle.dumps(builtin)) is builtin


def test_pickles_of_format_1_open():
    stored = pickle.loads((ROOT / "tests/stored/epilogue_1").read_bytes())
    assert [stored(A, A, bias)[0, 0] for bias in (1, -9)] == [7, 0]


def test_quantising():
    x = np.random.default_rng(0).standard_normal((130, 80), "float32") * 50
    x[5] = 0
    values, scales, factor = gemm.quantize_nvfp4(x)
    assert (values.shape, scales.shape) == ((130, 40), (256, 8))
    assert factor[0] == np.abs(x).max() / np.float32(6 * 448)
    largest = np.abs(x).reshape(130, 5, 16).max(axis=2)
    unit = ((largest / 6 / factor).astype(E4M3).astype("float32") * factor).repeat(16, axis=1)
    expected = (x / np.where(unit, unit, 1)).astype("float4_e2m1fn").astype(float) * unit
    np.testing.assert_allclose(from_nvfp4(values, scales) * factor[0], expected, 1e-6)


def test_quantising_zeros_and_nan():
    values, scales, factor = gemm.quantize_nvfp4(np.zeros((1, 16), "float32"))
    assert gemm.nvfp4_matmul(values, values.T, scales, scales, factor)[0, 0] == 0
    values, scales, factor = gemm.quantize_nvfp4(np.array([[np.nan] + [1] * 15], "float32"))
    assert np.isnan(gemm.nvfp4_matmul(values, values.T, scales, scales, factor)[0, 0])


def test_an_epilogue_of_too_many_operations_is_refused_at_once():
    @gemm.fused
    def huge(acc):
        terms = [acc * i for i in range(10_000)]
        while len(terms) > 1:
            terms = [sum(terms[i : i + 2]) for i in range(0, len(terms), 2)]
        return terms[0]

    compiles = kl.cache.stats().compiles
    with pytest.raises(
        kl.ArgumentValueError, match="huge: an epilogue has at most 4096 operations"
    ):
        huge(A, A)
    assert kl.cache.stats().compiles == compiles


@pytest.mark.parametrize(
    "steps",
    [
        [],
        None,
        [("input", [], 5.0)],
        [("input", [], -1.0)],
        [("input", [], 0.0), ("add", [0, -1], 0.0)],
        [("input", [], 0.0), ("add", [0], 0.0)],
        [("constant", [], "x")],
    ],
)
def test_a_pickle_with_damaged_steps_is_refused(steps):
    load, _ = gemm.fused(lambda acc: acc).__reduce__()
    with pytest.raises(kl.Error):
        load(1, "f", ["acc"], {}, steps)


def test_a_pickle_with_a_changed_number_is_refused():
    saved = pickle.dumps(gemm.fused(lambda acc, shift=2.5: acc * 1.5 + shift))
    for old in (1.5, 2.5):
        changed = saved.replace(struct.pack(">d", old), struct.pack(">d", 3.5))
        with pytest.raises(kl.ArgumentValueError, match="damaged"):
            pickle.loads(changed)


def test_checksummed_values_of_format_1_open():
    stored = pickle.loads((ROOT / "tests/stored/checksummed_1").read_bytes())
    assert stored(A, A)[0, 0] == 1.5 * (A @ A)[0, 0] + 2.5
