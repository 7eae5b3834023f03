"""Epilogues with several results, reductions or indices: refusals, plans, launches and pickles."""

import pickle

import numpy as np
import pytest
import torch

import kernlet as kl
from kernlet import gemm
from support import ROOT
from support.arrays import halves
from support.driver import pointer_bytes
from support.expressions import RandomEpilogue

A = np.ones((4, 4), "float32")
both = gemm.fused(lambda acc, x=0.0: (acc + x, gemm.sum(acc, -1)))
plus = gemm.fused(lambda acc, bias=None: acc + bias)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda acc: acc - gemm.amax(acc, -1, True), "second call"),
        (lambda acc: gemm.sum(acc, -1) + gemm.row(), "second call"),
        (lambda acc: gemm.pairs(gemm.sum(acc, -2)), "second call"),
        (lambda acc: gemm.sum(gemm.sum(acc, -1), -2), "reduced already.*axis=None"),
        (lambda acc: gemm.sum(acc, -1) + gemm.sum(acc, -2), "same axis and keepdims"),
        (lambda acc: gemm.sum(acc, -1) + gemm.sum(acc, -1, True), "same axis and keepdims"),
        (lambda acc: gemm.sum(acc, 0), "-1 for the columns.*got 0"),
        (lambda acc: gemm.sum(acc, (-1, -2)), "the axis"),
        (lambda acc: acc + gemm.pairs(acc)[0], "N columns, and another has N / 2"),
        (lambda acc: gemm.pairs(gemm.pairs(acc)[0]), "N / 2, N or 2N"),
        (lambda acc: acc + gemm.pairs(gemm.pairs(gemm.column())[0])[0], "N / 2, N or 2N"),
        (lambda acc: (acc,) * 9, "from 1 to 8 results, got 9"),
        (lambda acc: (), "from 1 to 8 results, got 0"),
        (lambda acc: sum(gemm.sum(acc + i, -1) for i in range(9)), "at most 8 reductions"),
        (lambda acc: gemm.cast(acc, "complex64"), "cast: expected a real"),
        (lambda acc: (acc, gemm.row() + 1), "result 1 is an integer.*out_dtype"),
        (lambda acc, x=None: acc * x, "if operand is None"),
        (lambda acc, x=A[0]: gemm.sum(acc, -2) + x, "x: expected a number.*second call"),
        (lambda acc, x=A[0]: (acc + x, gemm.pairs(acc)[0] + x), "x: expected one column"),
        (lambda acc, x=A[0]: gemm.pairs(acc)[0] + x, r"broadcasts to \(4, 2\)"),
    ],
)
def test_epilogues_that_are_refused(function, message):
    with pytest.raises(kl.Error, match="(?s)" + message):
        gemm.fused(function)(A, A)


def test_calls_that_are_refused():
    h, sums, x = np.zeros((4, 4), "float32"), np.zeros(4, "float32"), np.zeros((4, 1), "float32")
    columns = gemm.fused(lambda acc: gemm.sum(acc, -2))
    kept = gemm.fused(lambda acc, x: gemm.sum(acc + x, -1, keepdims=True))
    for call, message in [
        (lambda: both(A, A, out=h), "out: expected a tuple of 2"),
        (lambda: both(A, A, out=(h,)), "out: expected a tuple of 2"),
        (lambda: both(A, A, out_dtype="float16"), "out_dtype: expected a tuple of 2"),
        (lambda: both(A, A, out=(h, x)), r"out\[1\]: expected the shape \(4,\)"),
        (lambda: both(A, A, out=(h, h[0])), r"out\[1\].*apart from that of out\[0\]"),
        (lambda: both(A, A, out=(h, sums), out_dtype=(None, "float16")), "out_dtype is float16"),
        (lambda: both(A, A, out=(h, None), out_dtype=(None, "int32")), "gemm.round or gemm.cast"),
        (lambda: kept(A, A, x, out=x), "apart from that of x"),
        (lambda: both(A, A[0]), "b: expected a matrix"),
        (lambda: columns(A[0], A), "a: expected a matrix"),
        (lambda: gemm.fused(lambda acc: gemm.pairs(acc))(A, A[:, :3]), "an even number of columns"),
        (lambda: plus(A[None, None], A, out=np.broadcast_to(h, (1, 2, 4, 4))), "the shape"),
        (lambda: gemm.chain(both, plus)((A, A), (A,)), "must give one result that is not reduced"),
        (lambda: gemm.chain(plus, plus)(A, A), "a tuple of inputs for each"),
        (lambda: gemm.chain(plus, plus)((A, A), (A,), bias=1), "no option bias"),
        (lambda: gemm.chain(plus, plus)((A, A), (A[:3],), out=h), "b: expected 4 rows"),
        (lambda: gemm.chain(plus, np.tanh), "chain takes gemm.matmul"),
    ]:
        with pytest.raises(kl.Error, match="(?s)" + message):
            call()
    assert not any(array.any() for array in (h, sums, x))


def test_overlap_is_seen_along_every_leading_axis():
    memory = np.ones((3, 2, 4, 4), "float32")
    with pytest.raises(kl.ArgumentValueError, match="apart from that of a"):
        gemm.matmul(memory[:2], A, out=memory[1:])
    repeating = np.lib.stride_tricks.as_strided(memory, (2, 2, 4, 4), (64, 64, 16, 4))
    with pytest.raises(kl.ArgumentValueError, match="items do not overlap"):
        gemm.matmul(np.ones((2, 2, 4, 4), "float32"), A, out=repeating)
    gemm.matmul(memory[:, :1], A, out=memory[:, 1:])
    assert (memory[:, 1] == 4).all()


def test_an_integer_dtype_takes_whole_numbers_and_saturates():
    function = gemm.fused(lambda acc, x, n: gemm.where(acc > 0, x, 0) * n)
    x = np.array([-3, 0, 1, 3], "int16")
    assert function(A, A, x, 50, out_dtype="int8")[0].tolist() == [-128, 0, 50, 127]
    for operands in [(x, 0.5), (x / 2, 1)]:
        with pytest.raises(kl.ArgumentTypeError, match="must be a whole number"):
            function(A, A, *operands, out_dtype="int8")
    rounded = gemm.fused(lambda acc, x: gemm.round(x))
    x = np.array([np.nan, -np.inf, 2.5, 1e30], "float32")
    assert rounded(A, A, x, out_dtype="int64")[0].tolist() == [0, -(2**63), 2, 2**63 - 1]
    assert rounded(A, A, x, out_dtype="uint8")[0].tolist() == [0, 0, 2, 255]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": A}, "are torch tensors"),
        ({"weight": torch.ones(5, 4).half()}, "both float16, bfloat16 or float32"),
        ({"target": torch.ones(3, 5)}, "class indices"),
        ({"weight": torch.ones(4, 5)}, r"weight \(classes, width\)"),
        ({"target": torch.tensor([0, 5, 0])}, "neither a row of weight nor ignore_index"),
        ({"target": torch.tensor([0, -1, 0])}, "neither a row of weight nor ignore_index"),
        ({"reduction": "max"}, '"mean", "sum" or "none"'),
        ({"chunk_rows": 0}, "at least 1"),
    ],
)
def test_losses_that_are_refused(change, message):
    valid = {
        "x": torch.ones(3, 4),
        "weight": torch.ones(5, 4),
        "target": torch.tensor([0, 4, -100]),
    }
    with pytest.raises(kl.Error, match=message):
        kl.torch.linear_cross_entropy(**valid | change)


@pytest.mark.parametrize(
    ("function", "feature"),
    [
        (lambda acc: (acc, acc), "several results"),
        (lambda acc: gemm.sum(acc, None), "a reduction"),
        (lambda acc: acc + gemm.column(), r"row\(\) or column\(\)"),
        (lambda acc: gemm.pairs(acc)[0], "pairs or interleave"),
    ],
)
def test_cutlass_refuses_by_name_and_auto_takes_another_engine(function, feature):
    fused, a = gemm.fused(function), halves(64, 64)
    for engine in ("cutlass", "cutlass-sm80"):
        with pytest.raises(kl.ArgumentValueError, match=f"CUTLASS engines do not take.*{feature}"):
            fused(a, a, engine=engine)
    on_ampere = fused.plan(a, a, arch="sm_80")
    assert (on_ampere.engine, on_ampere.copies) == ("ampere", ())
    assert fused.plan(a, a).engine == "hopper"


def test_hopper_runs_a_gemm_and_a_finisher_with_a_map_for_each_result(driver):
    function = gemm.fused(lambda acc: (acc, gemm.sum(acc, -2), -acc, gemm.pairs(acc)[0]))
    # So many rows get tiles that are wide enough for TMA to store.
    a, b = halves(30000, 64), halves(512, 64).T
    for _ in range(2):
        outs = halves(30000, 512), halves(512), halves(30000, 512), halves(30000, 256)
        function(a, b, out=outs)
        main, finish = driver.calls("launch")
        assert ("hopper" in main.symbol, "finish" in finish.symbol) == (True, True)
        params, maps, fused, _ = main.parameters
        first, _, second, third = (pointer_bytes(x.data_ptr()) for x in outs)
        assert first in params[-128:]
        assert (second in maps[512:640], third in maps[640:768]) == (True, True)
        assert finish.parameters[0] == fused
        assert finish.grid == (16, 1, 1)


@pytest.mark.parametrize("seed", range(3))
def test_random_epilogues_compile_for_hopper(seed):
    epilogue = RandomEpilogue(seed, (700, 700, 64))
    inputs = epilogue.inputs(torch.bfloat16, "cpu")
    assert "hopper" in epilogue.function.compile(*inputs, arch="sm_90a").symbol


def test_after_precompile_no_m_compiles():
    function = gemm.fused(lambda acc: (acc * 0.125, gemm.sum(acc, -1)))
    a, b = halves(300, 64), halves(64, 64).T
    assert function.precompile(a, b, rows=range(1, 301)) >= 2
    before = kl.cache.stats().compiles
    sums = halves(300, 2).view(torch.float32)
    for m in range(1, 301, 7):
        function(a[:m], b, out=(halves(m, 64), sums[:m, 0]))
    assert kl.cache.stats().compiles == before


def optional(acc, bias, scale=None):
    even, odd = gemm.pairs(acc + bias)
    h = gemm.interleave(odd, gemm.clamp(even, max=4.5))
    return h * 2 if scale is None else h * scale, gemm.amax(h + gemm.column(), -1, keepdims=True)


def assert_is_optional(function):
    bias = np.arange(4, dtype="float32")
    for operands, first, largest in [((bias,), [10, 8, 14, 9], 9), ((None, 3), [12] * 4, 7)]:
        h, amax = function(A, A, *operands)
        assert (h[0].tolist(), amax[0].tolist()) == (first, [largest])


def test_a_pickle_holds_a_trace_for_each_none():
    assert_is_optional(pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(gemm.fused(optional))))))
    loaded = pickle.loads(pickle.dumps(gemm.chain(plus, gemm.fused(lambda acc, x: (acc * x,)))))
    assert loaded((A, A), (A, 2))[0][0, 0] == 32
    with pytest.raises(kl.ArgumentTypeError, match="no trace for None as x"):
        loaded((A, A), (A, None))


def test_pickles_of_format_2_open():
    assert_is_optional(pickle.loads((ROOT / "tests/stored/epilogue_2").read_bytes()))


def test_a_pickle_of_format_1_takes_none():
    stored = pickle.loads((ROOT / "tests/stored/epilogue_1").read_bytes())
    assert stored(A[:2, :2], A[:2, :2], None)[0, 0] == stored(A[:2, :2], A[:2, :2], 0)[0, 0]


@pytest.mark.parametrize(
    ("place", "value"),
    [
        (2, 3),
        (3, [("input", (), 1.0, (0, 0, False))]),
        (3, [("input", (), 0.0, (2, 0, False))]),
        (3, [("exp", (0,), 0.0, (0, 0, False))]),
        (3, [("sum", (), 0.0, (0, 1, False))]),
        (3, None),
        (4, (1,)),
        (4, (-1,)),
        (4, ()),
    ],
)
def test_a_damaged_outline_is_refused(place, value):
    load, _ = plus.__reduce__()
    outline = ["f", (), 1, [("input", (), 0.0, (0, 0, False))], (0,), False, 0]
    assert load(2, "f", ["acc"], {}, {(): outline})(A, A)[0, 0] == 4
    outline[place] = value
    with pytest.raises(kl.Error):
        load(2, "f", ["acc"], {}, {(): outline})
