"""The logic of the Hopper and Ampere kernels, in the emulator."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import pytest

from support import ampere_layers, emulator
from support.gemm import Case
from support.hopper_layers import LAYERS

# Plans like these have run on a GPU, so they check the emulator.
DENSE = [
    Case((21, 200, 1000), plan="swapped, K split"),
    Case((209, 320, 200), plan="^128 x 128 tiles, ping-pong, in pairs"),
    Case((70, 24, 200), plan="^64 x 32 tiles$"),
    Case((609, 520, 24), plan="^128 x 128 tiles, ping-pong, in pairs"),
    Case((72, 200, 13), orders="FCC", plan="^64 x 64 tiles, in fours that share A and B"),
]
QUICK = DENSE + LAYERS[::2] + ampere_layers.LAYERS
SLOW = [pytest.param(layer, marks=pytest.mark.slow) for layer in LAYERS[1::2]]


@pytest.fixture(scope="module")
def small_gpu():
    """A process whose GPU has 8 multiprocessors, so that each block gets several tiles."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("STAND_IN_GPCS", "8")
            pool.submit(int).result()
        yield pool


@pytest.mark.parametrize("case", QUICK + SLOW, ids=str)
def test_against_float64(small_gpu, case):
    engine = "hopper" if case.engine == "auto" else case.engine
    assert any(engine in symbol for symbol in small_gpu.submit(emulator.check, case).result())
