"""The checks that go into a kernel's PTX, assembled by ptxas and run by an interpreter."""

import pytest
import suite

import kernlet as kl
from support.arrays import current_streams, torch_array
from support.checking import run_cleanly
from support.driver import Driver
from support.gpu_checking import TestCheckingOnGpu, zeros
from support.ptx import Interpreter

__all__ = ["TestCheckingOnGpu"]
# An exception in the interpreter cannot pass through the driver.
pytestmark = [
    pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning"),
    pytest.mark.usefixtures("driver"),
]


@pytest.fixture(autouse=True, scope="module")
def _interpreter(tmp_path_factory):
    driver = Driver()
    interpreter = Interpreter(driver, tmp_path_factory.mktemp("ptx"))
    driver.set_interpreter(*interpreter.hooks)
    yield
    driver.set_interpreter(None, None)


def test_a_capture_and_a_sequence_say_that_they_are_not_checked(driver):
    launch, x = kl.Kernel("__global__ void k(float* x) {}", "k")[1, 1], torch_array(1)
    with pytest.warns(RuntimeWarning, match="a sequence is a graph"), kl.checking():
        kl.sequence(lambda x: launch(x))(x)
    driver.take_log()
    current_streams["torch", 0] = stream = driver.new_stream(0)
    driver.set_capturing(stream, True)
    with pytest.warns(RuntimeWarning, match="capture cannot wait"), kl.checking():
        launch(x)
    driver.set_capturing(stream, False)
    assert driver.launch().stream == stream


def test_a_loaded_binary_says_that_it_is_not_checked(driver, tmp_path):
    compiled = kl.Kernel("__global__ void loaded(float* x) {}", "loaded").compile(arch="sm_90a")
    (tmp_path / "k.cubin").write_bytes(compiled.binary)
    with pytest.warns(RuntimeWarning, match="needs its source"), kl.checking():
        kl.Module.load(tmp_path / "k.cubin")["loaded"][1, 1](zeros(1))
    assert driver.launch().symbol == compiled.symbol


def test_lists_past_the_limit_are_not_checked(driver):
    launch = kl.Kernel("__global__ void many(float** xs) {}", "many")[1, 1]
    with pytest.warns(RuntimeWarning, match="up to 4095"), kl.checking():
        launch(4095 * [zeros(1)])


def test_an_instruction_that_has_no_check_is_named():
    source = """#include <mma.h>
    using namespace nvcuda::wmma;
    __global__ void tile(float* x, int go) {
      fragment<accumulator, 16, 16, 16, float> c;
      if (go) { fill_fragment(c, 1); store_matrix_sync(x, c, 16, mem_row_major); } }"""
    with pytest.warns(RuntimeWarning, match="are not checked: wmma"), kl.checking():
        kl.Kernel(source, "tile")[1, 32](zeros(256), 0)


def test_an_example_gives_its_result():
    x, y = kl.to_device(suite.normal(5)), zeros(5)
    run_cleanly(suite.kernel("axpy")[2, 4], 2.0, x, y, 5)
    assert (y.to_numpy() == 2 * x.to_numpy()).all()
