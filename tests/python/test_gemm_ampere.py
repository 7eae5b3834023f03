"""The Ampere engine's plans, compiles and launches. test_gemm_emulated.py has its results."""

import numpy as np
import pytest

import kernlet as kl
from kernlet import gemm
from support.arrays import halves, torch_array
from support.gemm import Case
from support.layer_cases import Layer

SIZE = 512, 512, 256


def on_ampere(*shape):
    """The stand-in's second GPU has capability 8.0."""
    return kl.empty(shape, kl.BFloat16, device=1)


@pytest.mark.parametrize(
    ("arch", "case"),
    [
        ("sm_80", Case(SIZE, orders="FCC", plan="^128 x 256")),
        ("sm_86", Layer(SIZE, (9, 512), gather=True, a="int8-row", b="int8-row", plan="^128")),
        ("sm_89", Layer(SIZE, a="fp8-group", b="fp8-block", kind="reducing", plan="^128")),
        ("sm_100a", Layer(SIZE, b="mxfp4", weights=2, plan="^64 x 256")),
        ("sm_89", Case((512, 512, 24), plan="^64 x 128")),
        ("sm_120a", Case(SIZE, "float32", "float32", tf32=True, plan="^128")),
    ],
    ids=str,
)
def test_each_gpu_gets_a_kernel_with_no_spills(arch, case):
    compiled = case.compile(arch)
    assert "ampere" in compiled.name
    assert (compiled.arch, compiled.log, compiled.spill_bytes) == (arch, "", 0)


@pytest.mark.parametrize(
    ("layer", "before_ada", "from_ada"),
    [
        (Layer(SIZE, a="fp8-group", b="fp8-block"), ("a", "b"), ()),
        (Layer(SIZE, a="int8-row", b="int8-row"), (), ()),
        (Layer(SIZE, (9, 512), b="nvfp4", weights=2), (), ()),
        (Layer(SIZE, kind="quantizing"), ("a @ b",), ("a @ b",)),
    ],
    ids=str,
)
def test_what_goes_through_a_workspace(layer, before_ada, from_ada):
    inputs, options = layer.arguments()
    plans = [layer.product.plan(*inputs, **options, arch=arch) for arch in ("sm_86", "sm_89")]
    assert [plan.copies for plan in plans] == [before_ada, from_ada]


@pytest.mark.parametrize(("arch", "plan"), [("sm_80", "^64 x 128"), ("sm_90a", "^64 x 96")])
def test_aligned_rows_are_not_stored_word_by_word(arch, plan):
    ptx = Case(SIZE, per_item="", plan=plan).compile(arch).ptx
    assert ("st.global.wb.v4.u32" in ptx, "st.global.u32" in ptx) == (True, False)


def test_no_two_plans_have_one_name():
    names = gemm.matmul._plans(halves(512, 512), halves(512, 512), engine="ampere").names()
    assert len(set(names)) == len(names) > 6


def test_float32_is_never_rounded_unasked():
    x = torch_array((8, 8))
    with pytest.raises(kl.ArgumentValueError, match="Pass tf32=True"):
        gemm.matmul(x, x, engine="ampere")


def test_rows_too_far_apart_go_to_another_engine():
    a = np.lib.stride_tricks.as_strided(np.ones(8, "float16"), (2, 8), (2**32, 2))
    assert gemm.matmul.plan(a, a.T, arch="sm_80").engine == "portable"


def test_a_gpu_before_hopper_gets_no_programmatic_launch(driver):
    a, b, out = on_ampere(16, 65536), on_ampere(65536, 64), on_ampere(16, 64)
    gemm.matmul(a, b, out=out)
    main, fixup = driver.calls("launch")
    assert ("ampere" in main.symbol, "fixup" in fixup.symbol) == (True, True)
    assert [getattr(launch, "programmatic", False) for launch in (main, fixup)] == [False, False]


def test_a_tuned_plan_belongs_to_its_engine(driver, cache):
    negated, a, w = gemm.fused(lambda acc: -acc), halves(8, 64), halves(64, 64)
    before = negated.plan(a, w)
    (winner, _), *_ = negated.tune(a, w, engine="ampere")
    same = gemm.fused(lambda acc: -acc)
    assert winner.startswith("{} x {} tiles".format(*same.plan(a, w, engine="ampere").tile))
    assert same.plan(a, w) == before


def test_after_precompile_no_m_compiles(driver, cache):
    function, w = gemm.fused(lambda acc: acc / 4), halves(64, 128).T
    function.precompile(halves(2, 128), w, rows=range(1, 100), engine="ampere")
    before = kl.cache.stats().compiles
    for rows in range(1, 100):
        function(halves(rows, 128), w, out=halves(rows, 64), engine="ampere")
    assert kl.cache.stats().compiles == before
