import threading
import types
import weakref

import pytest
import torch

import kernlet as kl
from support.arrays import cupy_array, current_streams, torch_array
from support.kernels import taking

TWO = "float*, float*"


def test_the_current_stream_is_read_on_every_call(driver, library, make):
    launch, x = taking(TWO)[1, 1], make(3)
    for stream in (driver.new_stream(0), 0, driver.new_stream(0)):
        current_streams[library, 0] = stream
        launch(x, x)
        assert driver.order() == [("launch", stream)]


def test_another_librarys_stream_is_ordered_both_ways(driver):
    a = current_streams["torch", 0] = driver.new_stream(0)
    b = current_streams["cupy", 0] = driver.new_stream(0)
    taking(TWO)[1, 1](torch_array(3), cupy_array(3))
    assert driver.order() == [(a, b), ("launch", a), (b, a)]
    taking(TWO)[1, 1](cupy_array(3), kl.Pointer(torch_array(3)))
    assert driver.order() == [(b, a), ("launch", b), (a, b)]
    assert driver.live_events() == 0


def test_a_launch_joins_whichever_stream_is_capturing(driver):
    captured = current_streams["torch", 0] = driver.new_stream(0)
    driver.set_capturing(captured, True)
    for arrays in [(torch_array(3), cupy_array(3)), (cupy_array(3), torch_array(3))]:
        taking(TWO)[1, 1](*arrays)
        assert driver.order() == [("launch", captured)]


@pytest.mark.parametrize(
    "wrap",
    [
        int,
        lambda handle: types.SimpleNamespace(__cuda_stream__=lambda: (0, handle)),
        lambda handle: types.SimpleNamespace(__cuda_stream__=(0, handle)),
        lambda handle: types.SimpleNamespace(cuda_stream=handle),
    ],
)
def test_a_given_stream_leaves_the_ordering_to_the_caller(driver, library, make, wrap):
    current_streams[library, 0], given = driver.new_stream(0), driver.new_stream(0)
    taking(TWO).configure(1, 1, stream=wrap(given))(make(3), make(3))
    assert driver.order() == [("launch", given)]


def test_a_launcher_keeps_its_stream_alive():
    class Stream:
        def __cuda_stream__(self):
            return 0, 0

    stream = Stream()
    alive, launcher = weakref.ref(stream), taking("").configure(1, 1, stream=stream)
    del stream
    assert alive()
    del launcher
    assert not alive()


@pytest.mark.parametrize(
    "stream", ["0", 1.0, True, -1, 7, types.SimpleNamespace(__cuda_stream__=3)]
)
def test_bad_streams(stream):
    with pytest.raises(kl.Error, match="stream"):
        taking("").configure(1, 1, stream=stream)


def test_device_arrays_belong_to_the_default_stream(driver):
    x, side = kl.empty(3, "float32"), driver.new_stream(0)
    taking(TWO)[1, 1](x, x)
    assert driver.order() == [("launch", 0)]
    current_streams["torch", 0] = side
    taking(TWO)[1, 1](x, torch_array(3))
    assert driver.order() == [(side, 0), ("launch", side), (0, side)]


def test_a_launch_runs_on_the_arrays_gpu(driver, library, make):
    for stream in (0, driver.new_stream(1)):
        current_streams[library, 1] = stream
        taking(TWO)[1, 1](make(3, gpu=1), make(3, gpu=1))
        launch = driver.launch()
        assert (launch.device, launch.stream, driver.current_device()) == (1, stream, 0)
    assert taking(TWO).compile(make(3, gpu=1), None).arch == "sm_80"
    assert taking(TWO).compile().arch == "sm_90a"


def test_without_arrays_the_configuration_or_the_current_gpu_decides(driver):
    for options in [{"device": d} for d in (1, "cuda:1", torch.device("cuda:1"))]:
        taking("").configure(1, 1, **options)()
        assert driver.launch().device == 1
    taking("").configure(1, 1, stream=driver.new_stream(1))()
    assert driver.launch().device == 1
    driver.set_current_device(1)
    taking("")[1, 1]()
    assert driver.launch().device == 1


def test_places_must_agree(driver, make):
    with pytest.raises(ValueError, match="argument 1 .* GPU 0, argument 2 .* GPU 1"):
        taking(TWO)[1, 1](make(3), make(3, gpu=1))
    with pytest.raises(ValueError, match=r"argument 2 \(torch.Tensor\) is on the host"):
        taking(TWO)[1, 1](make(3), torch.ones(3))
    with pytest.raises(ValueError, match="configured for GPU 1"):
        taking(TWO).configure(1, 1, device=1)(make(3), None)
    with pytest.raises(ValueError, match="the stream is on GPU 1"):
        taking(TWO).configure(1, 1, stream=driver.new_stream(1))(make(3), None)
    for device in (2, -1, "gpu", "cuda:x", 1.0):
        with pytest.raises(kl.Error, match="GPU|device"):
            taking("").configure(1, 1, device=device)()
    assert not driver.calls("launch")


def test_a_new_threads_first_call(driver, make):
    after = []

    def work():
        taking(TWO)[1, 1](make(3, gpu=1), None)
        after.append(driver.current_device())

    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    assert (driver.launch().device, after) == (1, [-1])


def test_a_torch_stream_of_the_cpu_is_refused():
    with pytest.raises(kl.ArgumentValueError, match="torch.Stream of the device cpu"):
        taking("int").configure(1, 1, stream=torch.Stream("cpu"))
