"""The Hopper engine's compiles, launches and tuning, on the stand-in for the driver."""

import pickle
import re
import shutil
import struct

import numpy as np
import pytest

import kernlet as kl
from kernlet import gemm
from support import ROOT, run_python
from support.arrays import current_streams, halves, torch_array
from support.gemm import E4M3, Case


def call(product, m, n, k):
    product(halves(m, k), halves(n, k).T, out=halves(m, n))


def forced(pattern, m, n, k):
    """A function of its own, whose calls of that size use such a plan."""

    @gemm.fused
    def negated(acc):
        return -acc

    plans = negated._plans(halves(m, k), halves(n, k).T)
    plans.force(next(i for i, name in enumerate(plans.names()) if re.search(pattern, name)))
    return negated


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


def test_only_large_weights_that_are_read_once_are_evicted_first(driver):
    def streamed_matrices(a, w, m):
        gemm.matmul(a, w.mT, out=halves(m, w.shape[-2]))
        # `is_streamed` of A and of B, in KernletHopperParams.
        return sum(struct.unpack_from("33x?15x?", driver.launch().parameters[0]))

    assert streamed_matrices(halves(16, 4096), halves(8448, 4096), 16) == 1
    assert streamed_matrices(halves(16, 4096), halves(1024, 4096), 16) == 0
    assert streamed_matrices(halves(4096, 4096), halves(8448, 4096), 4096) == 0
    tokens = gemm.Grouped(halves(512, 1024), torch_array(64, "int32"))
    assert streamed_matrices(tokens, halves(64, 512, 1024), 512) == 0


@pytest.mark.parametrize("size", [(8192, 3072, 768), (907, 4096, 4096)])
def test_a_residual_fits_in_registers(size):
    m, n, k = size
    product = gemm.fused(lambda acc, bias, x: acc + bias + x)
    compiled = product.compile(halves(m, k), halves(n, k).T, halves(n), halves(m, n), arch="sm_90a")
    assert compiled.spill_bytes == 0


def test_kernels_have_the_names_of_the_epilogue_and_the_tile(driver):
    call(forced("^128 x 128 tiles, the last wave", 200, 256, 8192), 200, 256, 8192)
    main, fixup = driver.calls("launch")
    assert "negated_hopper_128x128" in main.symbol
    assert "negated_fixup" in fixup.symbol


def test_a_graph_keeps_one_workspace_for_each_stream_that_it_captures(driver):
    function = forced("slices", 200, 256, 8192)
    arrays = halves(200, 8192), halves(256, 8192).T, halves(200, 256)

    def captured(*streams):
        """The parameters of each fix-up kernel, which differ only in the workspace."""
        for stream in set(streams):
            driver.set_capturing(stream, True)
        for stream in streams:
            current_streams["torch", 0] = stream
            function(*arrays[:2], out=arrays[2])
        for stream in set(streams):
            driver.set_capturing(stream, False)
        calls = driver.calls("launch", "borrow")
        assert {call.name for call in calls} == {"launch"}
        return [tuple(call.parameters) for call in calls[1::2]]

    one, other = driver.new_stream(0), driver.new_stream(0)
    first, again, beside = captured(one, one, other)
    assert first == again != beside
    assert captured(one)[0] not in (first, beside)

    allocations = driver.live_allocations()
    driver.destroy_captured_graphs()
    captured(one, other)
    assert driver.live_allocations() <= allocations


def test_in_a_graph_a_launch_is_programmatic_only_after_one_that_triggers_early(driver):
    function, small = forced("tiles$", 64, 64, 64), halves(4)
    ordinary = kl.Kernel("__global__ void ordinary(const void*) {}", "ordinary")[1, 1]
    current_streams["torch", 0] = stream = driver.new_stream(0)
    driver.set_capturing(stream, True)
    for _ in range(2):
        ordinary(small)
        for _ in range(3):
            call(function, 64, 64, 64)
    driver.set_capturing(stream, False)
    launches = driver.calls("launch")
    assert [hasattr(launch, "programmatic") for launch in launches] == [0, 0, 1, 1] * 2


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
    rows, columns = product.plan(a, w.T).tile
    assert winner.startswith(f"{rows} x {columns} tiles")
    assert negated().plan(a, w.T) == product.plan(a, w.T)


STORED = f"""
import sys
sys.path.insert(0, "{ROOT}/tests")
from kernlet import gemm
from support.arrays import halves
plan = gemm.fused(lambda acc: -acc).plan(halves(200, 8192), halves(512, 8192).T)
print((plan.tile, plan.cluster, plan.k_parts))
"""


def test_a_winner_of_version_1_is_used(driver, cache):
    shutil.copytree(ROOT / "tests/stored/tuned_1", cache)
    call(gemm.fused(lambda acc: -acc), 200, 512, 8192)
    launch = driver.launch()
    assert "hopper_128x128" in launch.symbol
    assert np.prod(launch.grid) == 2 * 4


def test_a_winner_of_version_2_is_used_on_its_own_kind_of_gpu(cache):
    shutil.copytree(ROOT / "tests/stored/tuned_2", cache)
    winner = "((56, 56), (2, 1, 3), 3)\n"
    assert run_python(STORED) == winner
    assert run_python(STORED, STAND_IN_GPCS="18 16 16 16 16 16 16") != winner


def test_what_cannot_be_tuned(driver):
    x = np.ones((8, 8), "float16")
    for arguments, options in [((x, x), {}), ((halves(8, 8),) * 2, {"engine": "cutlass"})]:
        with pytest.raises(kl.ArgumentValueError, match="only the hopper and ampere engines"):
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
        launch, *fixup = driver.calls("launch")
        assert len(fixup) == ("slices" in name)
        assert np.prod(getattr(launch, "cluster", 1)) == np.prod(function.plan(a, w.T).cluster)
