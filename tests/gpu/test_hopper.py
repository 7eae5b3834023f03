"""The Hopper engine. test_gemm.py has what it shares with CUTLASS's."""

import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import kernlet as kl
from kernlet import gemm
from support import ROOT, run
from support.gemm import on_gpu
from support.hopper_cases import PAIRED, PING_PONG, PLANNED, RANDOM, READING, SPLIT

residual = gemm.fused(lambda acc, x: acc + x)
SCRIPT = f"""
import sys
sys.path.insert(0, "{ROOT}/tests")
from support.gemm import on_device_arrays
from support.hopper_cases import SANITIZED
for case in SANITIZED:
    case.check(on_device_arrays)
print("All were right")
"""


@pytest.fixture(scope="module")
def _compiled():
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda case: case.compile("sm_90a"), RANDOM + PLANNED + READING))


def normal(*shape):
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16)


@pytest.mark.usefixtures("_compiled")
@pytest.mark.parametrize("case", RANDOM + PLANNED + READING, ids=str)
def test_against_float64(case):
    case.check(on_gpu)


@pytest.mark.parametrize("size", [SPLIT[1], PAIRED[2], PING_PONG[1]], ids=str)
def test_a_chain_in_place_gives_the_same_bits_each_time(size):
    m, n, k = size
    a, w, start = normal(m, k), normal(n, k), normal(m, n)
    results = [start.clone() for _ in range(30)]
    for result in results:
        for _ in range(3):
            residual(a, w.T, result, out=result)
    assert all(torch.equal(result, results[0]) for result in results)
    exact = 3 * a.double() @ w.double().T + start
    assert (results[0] - exact).norm() < 0.005 * exact.norm()


@pytest.mark.parametrize("size", [(16, 64, 64), (203, 3336, 520), PAIRED[2]], ids=str)
def test_warm_calls_on_other_addresses_and_strides(size):
    m, n, k = size
    kept = []  # So that the next arrays lie elsewhere.
    for pads in [(0, 0, 0), (0, 0, 0), (8, 0, 0), (0, 16, 0), (0, 0, 24), (0, 0, 1), (0, 0, 0)]:
        a, w, out = (
            normal(rows, columns + pad)[:, :columns]
            for (rows, columns), pad in zip([(m, k), (n, k), (m, n)], pads, strict=True)
        )
        kept += [a, w, out]
        exact = a.double() @ w.double().T + out
        residual(a, w.T, out, out=out)
        assert (out - exact).norm() < 0.005 * exact.norm()


def test_tuning(cache):
    a, w, x = normal(40, 3072), normal(1280, 3072), normal(40, 1280)
    before = x.clone()
    trials = residual.tune(a, w.T, x, out=x)
    assert torch.equal(x, before)
    plans, times = zip(*trials, strict=True)
    assert len(set(plans)) == len(plans) > 8
    assert list(times) == sorted(times)
    assert 2 < times[0] < 30
    assert any(entry.label.endswith(f"tuned: {plans[0]}") for entry in kl.cache.entries())
    exact = a.double() @ w.double().T + x
    assert (residual(a, w.T, x) - exact).norm() < 0.005 * exact.norm()


@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
def test_clean_under_the_sanitizer(tool):
    sanitizer = shutil.which("compute-sanitizer")
    assert sanitizer, "The CUDA toolkit's compute-sanitizer is not on PATH"
    output = run(sanitizer, "--tool", tool, "--error-exitcode=1", sys.executable, "-c", SCRIPT)
    assert "All were right" in output
