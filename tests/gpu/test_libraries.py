"""Numba, JAX and the protocols."""

import time

import cupy
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import kernlet as kl
from support.kernels import add, copy, slow_fill, taking
from support.producers import Interface, OldCapsules, VersionedCapsules

np.row_stack = np.vstack  # numba-cuda 0.30 needs it, and NumPy 2.5 dropped it.
import numba.cuda  # noqa: E402

pytestmark = pytest.mark.usefixtures("loaded_kernels")


def test_all_libraries_in_one_call():
    source = """
    template <class T> __global__ void k(T* out, const T* a, const T* b, const T* c, const T* d) {
      *out = *a + *b + *c + *d;
    }"""
    out = numba.cuda.device_array(1, "float32")
    a, b = jnp.ones(1), torch.full((1,), 2.0, device="cuda")
    kl.Kernel(source, "k")[1, 1](out, a, b, cupy.full(1, 4, "f4"), kl.to_device(np.float32([8])))
    assert out.copy_to_host().tolist() == [15]


def test_numbas_kinds_of_array():
    x = numba.cuda.to_device(np.arange(8, dtype="f4"))
    add[1, 4](x[4:], 10)
    add[1, 4](numba.cuda.as_cuda_array(x), 1)
    assert x.copy_to_host().tolist() == [1, 2, 3, 4, 14, 15, 16, 17]
    with pytest.raises(ValueError, match="C-contiguous"):
        add[1, 4](x[::2], 1)
    add[0, 4](numba.cuda.device_array(0, "f4"), 1)
    for shared in (numba.cuda.mapped_array(4, "f4"), numba.cuda.managed_array(4, "f4")):
        shared[:] = 1
        add[1, 4](shared, 1)
        kl.synchronize()
        assert shared.tolist() == [2] * 4


def test_numbas_streams():
    stream = numba.cuda.stream()
    x, y = numba.cuda.device_array(4, "f4", stream=stream), torch.zeros(4, device="cuda")
    slow_fill.configure(1, 4, stream=stream)(x, 5)
    with torch.cuda.stream(torch.cuda.Stream()):
        copy[1, 4](x, y)
        assert y.tolist() == [5] * 4


def test_bfloat16_from_jax():
    source = "template <class T> __global__ void k(const T* x, T* y) { y[0] = x[0] + x[0]; }"
    x, y = jnp.array([1.5, -2], jnp.bfloat16), torch.zeros(2, dtype=torch.bfloat16, device="cuda")
    launch = kl.Kernel(source, "k")[1, 1]
    for i in range(2):
        launch(x[i:], y[i:])
    assert y.tolist() == [3, -4]
    with pytest.raises(TypeError, match="bfloat16"):
        taking("const __half*")[1, 1](x)
    with pytest.raises(ValueError, match="read-only"):
        launch(x, x)


def test_jaxs_pending_work_is_waited_for_on_the_gpu():
    @jax.jit
    def slow(x):
        for _ in range(40):
            x = jnp.minimum(x @ x, 1)
        return 5 * x[0, :4]

    big, out = jnp.ones((8192, 8192)), torch.zeros(4, device="cuda")
    slow(big).block_until_ready()
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        copy[1, 4](slow(big), out)
        assert not stream.query()
        assert out.tolist() == [5] * 4


def test_a_jax_buffer_outlives_the_kernel():
    out, other = torch.zeros(4, device="cuda"), torch.zeros(4, device="cuda")
    jnp.full(4, 9.0).block_until_ready()
    with torch.cuda.stream(torch.cuda.Stream()):
        slow_fill[1, 4](other, 0)
        copy[1, 4](jnp.full(4, 5.0), out)
        jax.block_until_ready([jnp.full(4, 9.0) for _ in range(20)])
        assert out.tolist() == [5] * 4


def test_the_interfaces_stream_is_ordered_without_the_host_waiting():
    x, y, z = (cupy.zeros(4, "f4") for _ in range(3))
    first, second = (cupy.cuda.Stream(non_blocking=True) for _ in range(2))
    kl.synchronize()
    start = time.perf_counter()
    slow_fill.configure(1, 4, stream=first)(x, 5)
    copy.configure(1, 4, stream=second)(Interface(x, stream=first.ptr), y)
    assert time.perf_counter() - start < 0.05
    assert not second.done
    second.synchronize()
    assert y.tolist() == [5] * 4
    slow_fill.configure(1, 4, stream=second)(Interface(z, stream=first.ptr), 6)
    with first:
        assert z.tolist() == [6] * 4


@pytest.mark.parametrize("producer", [OldCapsules, VersionedCapsules])
def test_capsules_of_either_kind(producer):
    x = cupy.zeros(4, "f4")
    array = producer(x.data.ptr, (4,))
    slow_fill[1, 4](array, 5)
    add[1, 4](x, 1)
    assert array.deleted == 0
    kl.synchronize()
    assert (x.tolist(), array.deleted) == ([6] * 4, 1)


def test_a_pending_loan_does_not_spoil_a_capture():
    x, graph = torch.zeros(4, device="cuda"), torch.cuda.CUDAGraph()
    copy[1, 4](jnp.ones(4), x)
    with torch.cuda.graph(graph):
        add[1, 4](x, 1)
    graph.replay()
    assert x.tolist() == [2] * 4
