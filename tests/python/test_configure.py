import sys

import numpy as np
import pytest

import kernlet as kl
from support import resident_bytes
from support.arrays import cupy_array
from support.kernels import taking

SHARED = """
__global__ void k(float* x) {
  __shared__ float fixed[4];
  fixed[threadIdx.x] = x[0];
  __syncthreads();
  x[1] = fixed[1];
}"""


def test_sizes(driver):
    taking("")[(2, np.int64(3)), [4, 5, 6]]()
    launch = driver.launch()
    assert (launch.grid, launch.block) == ((2, 3, 1), (4, 5, 6))
    taking("").configure(grid=2**31 - 1, block=1024)()
    assert driver.launch().grid == (2**31 - 1, 1, 1)


@pytest.mark.parametrize(
    ("grid", "block", "error", "words"),
    [
        (-1, 1, ValueError, "grid"),
        (2**32 + 1, 1, ValueError, "2147483647"),
        (2**70, 1, ValueError, "grid"),
        ((1, 65536), 1, ValueError, "65535"),
        (1, 0, ValueError, "block"),
        (1, (32, 33), ValueError, "1024"),
        (1, (1, 1, 65), ValueError, "64"),
        (4 / 2, 1, TypeError, "cdiv"),
        (True, 1, TypeError, "grid"),
        ((), 1, TypeError, "grid"),
        (1, (1, 1, 1, 1), TypeError, "block"),
    ],
)
def test_bad_sizes(grid, block, error, words):
    with pytest.raises(error, match=words) as caught:
        taking("")[grid, block]
    assert isinstance(caught.value, kl.Error)


def test_launchers_that_are_held_keep_their_sizes(driver):
    kernel = taking("")
    kernel[9, 9]()
    held = [kernel[size, size] for size in (1, 2, 3)]
    with pytest.raises(ValueError, match="block"):
        kernel[4, 0]
    for launch in held:
        launch()
    assert [call.grid[0] for call in driver.calls("launch")] == [9, 1, 2, 3]


def test_the_subscript_takes_two_things():
    for key in (1, (1, 1, 0)):
        with pytest.raises(kl.ArgumentTypeError, match=r"kernel\[grid, block\]"):
            taking("")[key]
    with pytest.raises(kl.ArgumentTypeError, match="needs a grid"):
        taking("")()


def test_a_grid_of_zero_blocks_is_checked_and_does_nothing(driver):
    taking("int")[(3, 0), 1](1)
    with pytest.raises(TypeError):
        taking("int")[0, 1](1.5)
    assert not driver.calls("launch")


def test_launch_bounds(driver):
    kernel = kl.Kernel("__global__ void __launch_bounds__(128) k() {}", "k")
    with pytest.raises(ValueError, match="limit is 128"):
        kernel[1, 256]()


def test_shared_memory_is_opted_into_and_only_raised(driver):
    kernel = kl.Kernel(SHARED, "k")
    sizes = [48 * 1024, 100 * 1024, 4, 100 * 1024]
    for device in (0, 1):
        for size in sizes:
            kernel.configure(1, 1, shared_bytes=size, device=device)(None)
        calls = driver.calls("launch", "opt_in")
        assert [call.shared for call in calls if call.name == "launch"] == sizes
        assert [call.shared for call in calls if call.name == "opt_in"] == sizes[:2]
    for size in (232433, 2**32 + 4):
        with pytest.raises(ValueError, match="limit is 232432"):
            kernel.configure(1, 1, shared_bytes=size)(None)
    with pytest.raises(ValueError, match="shared_bytes"):
        kernel.configure(1, 1, shared_bytes=-1)


def test_launch_attributes(driver):
    taking("").configure((16, 2), 1, cluster=(8, 2), cooperative=True, programmatic=True)()
    launch = driver.launch()
    assert (launch.cluster, launch.cooperative, launch.programmatic) == ((8, 2, 1), 1, 1)


@pytest.mark.parametrize(
    ("grid", "options", "words"),
    [
        (3, {"cluster": 2}, "not a multiple"),
        (32, {"cluster": 32}, "16 blocks"),
        (2, {"cluster": 0}, "cluster"),
        (2, {"cluster": 2, "device": 1}, "capability 9.0"),
        (2, {"programmatic": True, "device": 1}, "capability 9.0"),
        (265, {"cooperative": True}, "limit is 264"),
    ],
)
def test_bad_launch_attributes(driver, grid, options, words):
    with pytest.raises(kl.ArgumentValueError, match=words):
        taking("").configure(grid, 1, **options)()
    assert not driver.calls("launch")


def test_a_driver_error_names_the_error_the_call_and_the_kernel(driver):
    driver.fail_next_launch(700)
    with pytest.raises(
        kl.CudaError, match="k: cuLaunchKernel .* CUDA_ERROR_ILLEGAL_ADDRESS"
    ) as caught:
        taking("")[1, 1]()
    assert caught.value.code == 700
    taking("")[1, 1]()
    assert driver.launch()


def test_a_million_launches_do_not_grow_memory(driver):
    kernel, x = taking("float*, int, float"), cupy_array(3)
    kernel[1, 1](x, 0, 0.0)
    driver.set_logging(False)
    before, blocks = resident_bytes(), sys.getallocatedblocks()
    for i in range(1_000_000):
        kernel[1, 1](x, i, 0.5)
    assert resident_bytes() - before < 1 << 20
    assert sys.getallocatedblocks() - blocks < 100


def test_cdiv():
    assert [kl.cdiv(n, 4) for n in (0, 1, 4, np.int32(5), 2**70 + 1)] == [0, 1, 1, 2, 2**68 + 1]
    for a, b in ((1.0, 2), (1, 0)):
        with pytest.raises(kl.Error, match="cdiv"):
            kl.cdiv(a, b)
