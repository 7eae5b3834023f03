import gc
from concurrent.futures import ThreadPoolExecutor

import cupy
import numpy as np
import pytest
import torch

import kernlet as kl
from support.kernels import add, copy, slow_fill

pytestmark = pytest.mark.usefixtures("loaded_kernels")


def test_torchs_current_stream():
    x, stream = torch.zeros(4, device="cuda"), torch.cuda.Stream()
    kl.synchronize()
    with torch.cuda.stream(stream):
        slow_fill[1, 4](x, 5)
        assert not stream.query()
        assert torch.cuda.default_stream().query()
        assert x.tolist() == [5] * 4


def test_cupys_current_stream():
    x = cupy.zeros(4, "float32")
    kl.synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        slow_fill[1, 4](x, 5)
        assert not stream.done
        assert x.tolist() == [5] * 4


def test_given_streams():
    x, first, second = (
        torch.zeros(4, device="cuda"),
        torch.cuda.Stream(),
        cupy.cuda.Stream(non_blocking=True),
    )
    for stream, is_done in (
        (first, first.query),
        (second, lambda: second.done),
        (first.cuda_stream, first.query),
    ):
        kl.synchronize()
        slow_fill.configure(1, 4, stream=stream)(x, 5)
        assert not is_done()
        assert torch.cuda.default_stream().query()


def test_two_libraries_on_two_streams():
    x, y, z = torch.zeros(4, device="cuda"), cupy.zeros(4, "float32"), cupy.zeros(4, "float32")
    kl.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()), cupy.cuda.Stream(non_blocking=True) as second:
        slow_fill[1, 4](x, 5)
        copy[1, 4](x, y)
        copy[1, 4](y, z)
        assert not second.done
        assert z.tolist() == [5] * 4


def test_a_device_array_is_ordered_with_a_side_stream():
    x, y = kl.to_device(np.zeros(4, "float32")), torch.zeros(4, device="cuda")
    slow_fill[1, 4](x, 5)
    with torch.cuda.stream(torch.cuda.Stream()):
        copy[1, 4](x, y)
        assert y.tolist() == [5] * 4
        slow_fill[1, 4](x, 6)
        assert torch.from_dlpack(x).tolist() == [6] * 4


def test_torch_graph_capture():
    x, y, graph = torch.ones(4, device="cuda"), cupy.zeros(4, "float32"), torch.cuda.CUDAGraph()
    # This one compiles and loads during the capture, and is gone before the replay.
    cold = kl.Kernel("__global__ void k(float* y, const float* x) { y[threadIdx.x] = *x; }", "k")
    with torch.cuda.graph(graph):
        add[1, 4](x, 1)
        cold[1, 4](y, x)
        add.configure(1, 4, stream=torch.cuda.current_stream())(x, 0)
    del cold
    gc.collect()
    x.zero_()
    for _ in range(3):
        graph.replay()
    assert x.tolist() == y.tolist() == [3] * 4


def test_cupy_graph_capture():
    x = cupy.zeros(4, "float32")
    with cupy.cuda.Stream() as stream:
        stream.begin_capture()
        add[1, 4](x, 1)
        graph = stream.end_capture()
        for _ in range(3):
            graph.launch()
        assert x.tolist() == [3] * 4


def test_a_new_threads_first_cuda_call(upload):
    arrays = [upload(np.zeros(4, "float32")) for _ in range(8)]
    cold = kl.Kernel("__global__ void k(float* x) { x[threadIdx.x] += 1; }", "k")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda x: [cold[1, 4](x) for _ in range(500)], arrays))
    assert [x.tolist() for x in arrays] == [[500] * 4] * 8


def test_inside_a_backward_pass():
    class AddsToGradient(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            return x.clone()

        @staticmethod
        def backward(context, gradient):
            add[1, 4](gradient, 2)
            return gradient

    x = torch.zeros(4, device="cuda", requires_grad=True)
    AddsToGradient.apply(x).backward(torch.ones_like(x))
    assert x.grad.tolist() == [3] * 4


def test_a_plain_torch_stream():
    x, stream = torch.zeros(4, device="cuda"), torch.Stream("cuda")
    torch.cuda.synchronize()
    slow_fill.configure(1, 4, stream=stream)(x, 7)
    assert not stream.query()
    stream.synchronize()
    assert x.tolist() == [7] * 4


def test_a_programmatic_launch_waits_where_it_says_so():
    source = """__global__ void k(const float* x, float* y) {
      cudaTriggerProgrammaticLaunchCompletion();
      cudaGridDependencySynchronize();
      for (long long start = clock64(); clock64() - start < 1000000;) {}
      *y = *x + 1;
    }"""
    launch, x = kl.Kernel(source, "k").configure(1, 1, programmatic=True), torch.zeros(9).cuda()
    for i in range(8):
        launch(x[i:], x[i + 1 :])
    assert x.tolist() == list(range(9))


def test_managed_memory_through_dlpack():
    class Producer:
        array = cupy.ndarray(4, "float32", cupy.cuda.malloc_managed(16))
        __dlpack__ = array.__dlpack__

        def __dlpack_device__(self):
            return 13, 0

    Producer.array[...] = 1
    add[1, 4](Producer(), 2)
    assert Producer.array.tolist() == [3] * 4
