"""The Hopper engine's compiles, plans and tuning, on the stand-in for the driver."""

import pickle
import re
import shutil

import numpy as np
import pytest

import kernlet as kl
from kernlet import gemm
from support import ROOT, hopper_cases
from support.arrays import current_streams, torch_array
from support.gemm import E4M3, Case, fused, on_device_arrays


def halves(*shape):
    return torch_array(shape, "bfloat16")


def call(product, m, n, k):
    product(halves(m, k), halves(n, k).T, out=halves(m, n))


def tile_of(launch):
    """Rows, width, warpgroups, ping-pong, blocks and swap, from the kernel's template arguments."""
    return tuple(map(int, re.findall(r"L[ib](\d+)E", launch.symbol)[3:9]))


def test_auto_picks_it_and_launches_once_on_the_current_stream(driver):
    current_streams["torch", 0] = stream = driver.new_stream(0)
    call(gemm.matmul, 16, 4096, 4096)
    launch = driver.launch()
    assert "hopper" in launch.symbol
    assert (launch.stream, launch.programmatic) == (stream, 1)
    assert np.prod(launch.grid) > 120


def test_a_warm_call_describes_its_own_arrays(driver):
    def parameters(product, a, w, out):
        product(a, w.T, out=out)
        return driver.launch().parameters

    warm = gemm.fused(lambda acc: -acc)
    for pads in [(0, 0, 0), (0, 0, 0), (8, 0, 0), (0, 16, 0), (0, 0, 24), (0, 0, 0)]:
        arrays = [halves(200, 64 + pad)[:, :64] for pad in pads[:2]]
        arrays.append(halves(200, 200 + pads[2])[:, :200])
        assert parameters(warm, *arrays) == parameters(gemm.fused(lambda acc: -acc), *arrays)


def test_a_sweep_of_m_compiles_at_most_twelve_kernels(driver):
    a, w, out = halves(8192, 3584), halves(3584, 3584).T, halves(8192, 3584)
    before = kl.cache.stats().compiles
    for m in range(1, 8193):
        gemm.matmul(a[:m], w, out=out[:m])
    launches = driver.calls("launch")
    assert len(launches) == 8192
    assert max(np.prod(launch.grid) for launch in launches) <= 132
    assert kl.cache.stats().compiles - before <= 12


def test_the_gpu_tests_cases_get_the_plans_that_they_are_meant_for(driver):
    def plans(sizes, out="bfloat16", per_item=""):
        for m, n, k in sizes:
            last = torch_array((m, n), per_item) if per_item else 2.5
            operands = (1, torch_array(1), halves(n), torch_array((m, 1)), last)
            fused("", 1)(halves(m, k), halves(n, k).T, *operands, out=torch_array((m, n), out))
        return driver.calls("launch")

    assert {launch.grid[0] for launch in plans(hopper_cases.SPLIT)} == {3, 4, 6, 8}
    assert {launch.grid[0] for launch in plans(hopper_cases.PAIRED)} == {2}
    assert all(tile_of(launch)[3] for launch in plans(hopper_cases.PING_PONG))
    tiles = {tile_of(*plans([case.size], case.out)) for case in hopper_cases.PLANNED}
    assert (len(tiles), sum(tile[5] for tile in tiles)) == (19, 7)
    reading = [c for c in hopper_cases.READING if c.per_item == "bfloat16"]
    tiles = [tile_of(*plans([case.size], case.out, case.per_item)) for case in reading]
    assert [tile[5] for tile in tiles] == [1] * 6 + [0] * 2


@pytest.mark.parametrize("size", [(8192, 3072, 768), (907, 4096, 4096)])
def test_a_residual_fits_in_registers(size):
    m, n, k = size
    product = gemm.fused(lambda acc, bias, x: acc + bias + x)
    compiled = product.compile(halves(m, k), halves(n, k).T, halves(n), halves(m, n), arch="sm_90a")
    assert compiled.spill_bytes == 0


@pytest.mark.parametrize("size", [(24, 5120, 8192), (72, 8192, 4096), (790, 4096, 9216)])
def test_few_or_ragged_rows_swap_the_operands(driver, size):
    call(gemm.matmul, *size)
    launch = driver.launch()
    assert tile_of(launch)[5]
    assert np.prod(launch.grid) >= 128


def test_the_sanitizer_sees_splits_pairs_and_ping_pong(driver):
    launches = []
    for case in hopper_cases.SANITIZED:
        inputs, options = case.arguments()
        on_device_arrays(case.product, *inputs, **options)
        launches.append(driver.calls("launch")[-1])
    assert [launch.grid[0] for launch in launches] == [8, 4, 1, 2, 2, 1]
    assert [tile_of(launch)[5] for launch in launches] == [1, 0, 0, 0, 1, 0]
    assert tile_of(launches[-1])[3]


@pytest.mark.parametrize(
    "case",
    [
        Case((24, 512, 512), E4M3, E4M3),
        Case((256, 512, 512), orders="FCF", b2="C"),
        Case((1093, 2016, 64)),
    ],
    ids=str,
)
def test_it_compiles_with_no_warning(case):
    # ptxas warns where it has to make the matrix instructions wait for each other.
    compiled = case.compile("sm_90a")
    assert "hopper" in compiled.name
    assert (compiled.log, compiled.spill_bytes) == ("", 0)


def test_two_weights_are_one_launch(driver):
    swiglu = gemm.fused(weights=2)(lambda gate, up: gemm.silu(gate) * up)
    pickle.loads(pickle.dumps(swiglu))(
        halves(16, 64), halves(96, 64).T, halves(96, 64).T, out=halves(16, 96)
    )
    assert "hopper" in driver.launch().symbol


@pytest.mark.parametrize(
    ("dtype", "arch"), [("float32", "sm_90a"), ("float16", "sm_80"), ("float16", "host")]
)
def test_where_it_does_not_apply(dtype, arch):
    x = np.ones((8, 8), dtype)
    with pytest.raises(kl.ArgumentValueError, match=f'9.0, and got {dtype} for {arch}.*"auto"'):
        gemm.matmul.compile(x, x, engine="hopper", arch=arch)


def test_the_winner_of_tuning_is_kept_in_the_cache(driver, cache):
    def negated():
        return gemm.fused(lambda acc: -acc)

    product, a, w = negated(), halves(24, 8192), halves(512, 8192)
    product.tune(a, w.T)
    (winner, _), *others = product.tune(a, w.T)
    assert len({winner, *(plan for plan, _ in others)}) == 16
    (entry,) = (entry for entry in kl.cache.entries() if "tuned" in entry.label)
    assert entry.label.endswith(f"24 x 512 x 8192, tuned: {winner}")
    driver.take_log()
    for same in (product, negated()):
        call(same, 24, 512, 8192)
        launch = driver.launch()
        assert ("swapped" in winner) == tile_of(launch)[5]
        assert winner.endswith(f"split in {launch.grid[0]}") or launch.grid[0] == 1


def test_a_stored_winner_is_used(driver, cache):
    shutil.copytree(ROOT / "tests/stored/tuned_1", cache)
    call(gemm.fused(lambda acc: -acc), 200, 512, 8192)
    launch = driver.launch()
    assert (tile_of(launch), launch.grid[0]) == ((128, 128, 2, 0, 1, 0), 1)


def test_what_cannot_be_tuned(driver):
    x = np.ones((8, 8), "float16")
    for arguments, options in [((x, x), {}), ((halves(8, 8),) * 2, {"engine": "cutlass"})]:
        with pytest.raises(kl.ArgumentValueError, match="only the hopper engine"):
            gemm.matmul.tune(*arguments, **options)
    current_streams["torch", 0] = stream = driver.new_stream(0)
    driver.set_capturing(stream, True)
    with pytest.raises(kl.ArgumentValueError, match="before the capture"):
        gemm.matmul.tune(halves(8, 8), halves(8, 8))
    driver.set_capturing(stream, False)
    assert driver.calls("launch") == []


def test_each_plan_can_be_forced(driver):
    function, a, w = gemm.fused(lambda acc: acc), halves(24, 8192), halves(512, 8192)
    plans = function._plans(a, w.T)
    for index, name in enumerate(plans.names()[:12]):
        plans.force(index)
        call(function, 24, 512, 8192)
        launch = driver.launch()
        assert ("swapped" in name) == tile_of(launch)[5]
        assert name.endswith(f"split in {launch.grid[0]}") or launch.grid[0] == 1
