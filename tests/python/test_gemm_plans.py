"""`plan` and `precompile`, and whether the GPU tests force every plan that a call can get."""

import re

import numpy as np
import pytest

import kernlet as kl
from kernlet import gemm
from support import ROOT, hopper_cases, run_python
from support.arrays import halves, torch_array


def empty(*shape, dtype="bfloat16"):
    return np.empty(shape, dtype)


def compiles():
    return kl.cache.stats().compiles


def test_a_plan_describes_the_launch_and_compiles_nothing(driver):
    function, a, w = gemm.fused(lambda acc: acc * 3), halves(4096, 4096), halves(4096, 4096)
    before = compiles()
    plan = function.plan(a, w.T)
    assert (compiles(), driver.calls("launch")) == (before, [])
    assert (plan.engine, plan.scheduler, plan.copies) == ("hopper", "data-parallel", ())
    assert str(plan).startswith("hopper engine, {} x {} tiles".format(*plan.tile))
    assert str(plan) in repr(plan)

    function(a, w.T, out=halves(4096, 4096))
    launch = driver.launch()
    assert "hopper_{}x{}".format(*plan.tile) in launch.symbol
    assert np.prod(getattr(launch, "cluster", 1)) == np.prod(plan.cluster)


@pytest.mark.parametrize(
    ("arch", "engine", "copies"),
    [("sm_90a", "hopper", ("a", "b")), ("sm_80", "ampere", ("a", "b")), (None, "portable", ())],
)
def test_a_plan_names_its_engine_and_copies(arch, engine, copies):
    plan = gemm.matmul.plan(empty(100, 101), empty(100, 101).T, arch=arch)
    assert (plan.engine, plan.copies) == (engine, copies)


def test_a_plan_names_the_first_pass_of_two_weights():
    gated, x = gemm.fused(weights=2)(lambda gate, up: gate * up), empty(64, 64)
    assert gated.plan(x, x, x, arch="sm_90a").copies == ()
    assert gated.plan(x, x, x, arch="sm_80", engine="cutlass").copies == ("a @ b2",)


def test_a_plan_names_the_engine_that_multiplies():
    quantizing, x = gemm.fused(lambda acc: gemm.quantize(acc, "fp8-group")), empty(256, 256)
    plan = quantizing.plan(x, x, arch="sm_80")
    assert (plan.engine, plan.copies) == ("ampere", ("a @ b",))


@pytest.mark.parametrize(
    ("rows", "tiles"), [(8192, "64 x 256 tiles (ping-pong)"), (300_000, "128 x 256 tiles")]
)
def test_a_large_gather_takes_wide_pairs(rows, tiles):
    a = gemm.Grouped(empty(4096, 2048), np.empty(8, np.int32), gather=np.empty(rows, np.int32))
    plan = gemm.matmul.plan(a, empty(8, 2048, 2048).swapaxes(1, 2), arch="sm_90a")
    assert f"{tiles}, 2 x 1 x 1 clusters" in str(plan)


def test_a_small_result_with_a_long_k_is_sliced():
    plan = gemm.matmul.plan(empty(256, 131072), empty(256, 131072).T, arch="sm_90a")
    assert plan.scheduler == "sliced-K"
    assert plan.k_parts > 8


def test_a_card_with_114_multiprocessors_is_filled():
    code = f"""
        import sys
        sys.path.insert(0, "{ROOT}/tests")
        import numpy as np
        from kernlet import gemm
        from support.arrays import halves
        from support.driver import Driver
        driver = Driver()
        driver.set_logging(True)
        for m, n, k in [(16, 4096, 4096), (512, 4096, 4096), (4096, 4096, 4096)]:
            gemm.matmul(halves(m, k), halves(n, k).T, out=halves(m, n))
            print(np.prod(driver.calls("launch")[0].grid))
    """
    blocks = run_python(code, STAND_IN_GPCS="18 16 16 16 16 16 16").split()
    assert [95 <= int(count) <= 114 for count in blocks] == [True] * 3


def test_after_precompile_no_m_compiles(driver, cache):
    function = gemm.fused(lambda acc, bias: acc + bias)
    a, w, bias, out = halves(8192, 3584), halves(1792, 3584).T, halves(1792), halves(8192, 1792)
    before = compiles()
    count = function.precompile(a[:1], w, bias)
    assert 1 < count == compiles() - before <= 12
    assert driver.calls("launch") == []
    for m in range(1, 8193):
        function(a[:m], w, bias, out=out[:m])
    assert compiles() - before == count
    launches = [launch for launch in driver.calls("launch") if "hopper" in launch.symbol]
    assert len(launches) == 8192
    assert max(np.prod(launch.grid) for launch in launches) <= 132


def test_precompile_covers_operands_that_grow_and_copies(driver, cache):
    function = gemm.fused(lambda acc, rows, x: acc * rows + x)

    def inputs(m):
        return halves(m, 36), halves(24, 36).T, torch_array((m, 1)), halves(m, 24)

    function.precompile(*inputs(5), rows=range(20))
    before = compiles()
    for m in range(20):
        function(*inputs(m), out=halves(m, 24))
    assert compiles() == before


def test_precompile_on_the_cpu(cache):
    function, a = gemm.fused(lambda acc: acc + 1), np.ones((9, 4), "float32")
    assert function.precompile(a, a.T, rows=[1, 9]) == 1
    before = compiles()
    assert (function(a[:3], a.T) == 5).all()
    assert compiles() == before


@pytest.mark.parametrize(
    ("rows", "error", "message"),
    [
        (64, kl.ArgumentTypeError, "expected integers, got int.*range"),
        ([1.5], kl.ArgumentTypeError, "expected integers, got float"),
        ([-1], kl.ArgumentValueError, "from 0 to 2147483647, got -1"),
        ([1 << 70], kl.ArgumentValueError, "from 0 to 2147483647"),
        (range(1 << 40), kl.ArgumentValueError, r"at most \d+ values"),
    ],
)
def test_bad_rows_compile_nothing(rows, error, message):
    before = compiles()
    with pytest.raises(error, match=message):
        gemm.matmul.precompile(empty(8, 8), empty(8, 8), rows=rows, arch="sm_90a")
    assert compiles() == before


def kinds_of(plans):
    """Each plan's kernel with its cluster, and its kernel with its way to divide K."""
    for kernel, name in zip(plans.kernels(), plans.names(), strict=True):
        yield kernel, *re.findall("(?:pairs|fours) that share[^,]*", name)
        yield kernel, *re.findall("slices|K split", name)


@pytest.mark.parametrize("kind", hopper_cases.FORCED)
def test_the_gpu_tests_force_each_kind_of_plan_that_a_call_gets(kind):
    def plans_of(case):
        inputs, options = case.arguments(filled=False)
        return case.plans(*inputs, **options, arch="sm_90a")

    cases = hopper_cases.FORCED[kind]
    forced = {found for case in cases for found in kinds_of(plans_of(case))}
    for size in (2 ** np.random.default_rng(0).uniform(0, [13, 10, 10], (150, 3))).astype(int):
        plans = plans_of(cases[0].resized(size * [1, 16, 16]))
        plans.keep([next(i for i in range(len(plans.names())) if not plans.needs_tuning(i))])
        assert set(kinds_of(plans)) <= forced, size


@pytest.mark.parametrize(
    "case", hopper_cases.SWAPPED + hopper_cases.READING[::8] + hopper_cases.SANITIZED, ids=str
)
def test_the_gpu_tests_cases_have_the_plans_that_they_name(case):
    inputs, options = case.arguments(filled=False)
    assert case.plans(*inputs, **options, arch="sm_90a").names()
