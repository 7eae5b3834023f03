"""Sequences on the real driver. tests/portable has what they share with the CPU."""

import time

import cupy
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import kernlet as kl
from kernlet import gemm
from support import resident_bytes
from support.gemm import Case, on_gpu
from support.kernels import add, axpy, copy, slow_fill


def zeros(*shape):
    return torch.zeros(shape, device="cuda")


@pytest.mark.usefixtures("loaded_kernels")
def test_replays_in_flight_keep_their_arguments_and_the_host_does_not_wait():
    @kl.sequence
    def step(value, x, y):
        slow_fill[1, 4](x, value)
        copy[1, 4](x, y)

    xs, ys = zeros(6, 4), zeros(6, 4)
    step(0, xs[0], ys[0])
    torch.cuda.synchronize()
    start = time.perf_counter()
    for i in range(6):
        step(i + 1, xs[i], ys[i])
    assert time.perf_counter() - start < 0.05
    assert ys[:, 0].tolist() == [1, 2, 3, 4, 5, 6]


@pytest.mark.usefixtures("loaded_kernels")
@pytest.mark.parametrize("max_graphs", [1, 64])
def test_two_streams_take_turns_with_a_temporary(max_graphs):
    @kl.sequence(max_graphs=max_graphs)
    def step(x, y):
        middle = torch.empty_like(x)
        copy[1, 4](x, middle)
        slow_fill[1, 4](x, -1)
        copy[1, 4](middle, y)

    pairs = [(zeros(size) + i, zeros(size)) for i, size in enumerate([4, 4, 5, 4])]
    torch.cuda.synchronize()
    for x, y in pairs:
        with torch.cuda.stream(torch.cuda.Stream()):
            step(x, y)
            zeros(4).fill_(99)
    torch.cuda.synchronize()
    assert [y[0].item() for _, y in pairs] == [0, 1, 2, 3]


@pytest.mark.parametrize("warm", [False, True])
def test_inside_a_capture(warm):
    @kl.sequence
    def step(x):
        middle = torch.empty_like(x)
        copy[1, 4](x, middle)
        add[1, 4](middle, 1)
        copy[1, 4](middle, x)

    x, graph = zeros(4), torch.cuda.CUDAGraph()
    (step if warm else step.__wrapped__)(x)
    with torch.cuda.graph(graph):
        step(x)
    x.zero_()
    for _ in range(3):
        graph.replay()
    step(x)
    assert x.tolist() == [4] * 4


@pytest.mark.usefixtures("loaded_kernels")
def test_each_library_and_its_stream():
    step = kl.sequence(lambda x, y: axpy[1, 4](2, x, y))
    y = kl.to_device(np.zeros(4, "float32"))
    with cupy.cuda.Stream(non_blocking=True):
        x = cupy.zeros(4, "float32")
        step(x, y)
        slow_fill[1, 4](x, 5)
        step(x, y)
    step(jnp.ones(4), y)
    assert (y.to_numpy().tolist(), step.stats().traces) == ([12] * 4, 2)


def test_clusters_and_a_cooperative_grid_survive_an_update():
    source = """#include <cooperative_groups.h>
    __global__ void ranks(int* y) {
      y[blockIdx.x] = cooperative_groups::this_cluster().num_blocks();
    }
    __global__ void meet(int* y) { cooperative_groups::this_grid().sync(); y[blockIdx.x] += 10; }"""
    kernels = kl.Module(source, ["ranks", "meet"])

    @kl.sequence
    def step(y):
        kernels["ranks"].configure(8, 1, cluster=4, shared_bytes=100_000)(y)
        kernels["meet"].configure(8, 1, cooperative=True)(y)

    ys = zeros(2, 8).int()
    for y in ys:
        step(y)
    assert ys.unique().tolist() == [14]
    wrong = kl.sequence(lambda y: kernels["ranks"].configure(32, 1, cluster=32)(y))
    with pytest.raises(kl.ArgumentValueError, match="cluster"):
        wrong(zeros(32).int())


@pytest.mark.parametrize(
    "case",
    [
        *(
            Case(size)
            for size in [(209, 320, 3880), (1109, 648, 1552), (781, 4104, 144), (70, 131, 37)]
        ),
        Case((72, 104, 4104), engine="ampere"),
        Case((72, 104, 208), engine="cutlass"),
        Case((72, 104, 208), b2="C", engine="cutlass-sm80"),
    ],
    ids=str,
)
def test_a_product_on_new_arrays(case):
    @kl.sequence
    def twice(inputs, out):
        case.product(*inputs, out=out, engine=case.engine)
        return case.product(*inputs, out=out, engine=case.engine)

    kept = []

    def replayed(*inputs, out, **options):
        kept.append((inputs, out))  # So that the next arrays lie elsewhere.
        return twice(inputs, out)

    for _ in range(2):
        case.check(lambda product, *inputs, **options: on_gpu(replayed, *inputs, **options))
    assert twice.stats().traces == 1


def test_a_chain_of_products_waits_as_a_stream_would():
    residual = gemm.fused(lambda acc, x: acc + x)

    def chain(x, y, w):
        for _ in range(20):
            residual(x, w.T, x, out=y)
            x, y = y, x

    replayed = kl.sequence(chain)
    for _ in range(3):
        w = (torch.randn(1024, 1024, device="cuda") / 300).bfloat16()
        x = torch.randn(48, 1024, device="cuda").bfloat16()
        expected = x.clone()
        replayed(x, torch.empty_like(x), w)
        chain(expected, torch.empty_like(x), w)
        assert torch.equal(x, expected)


def test_updates_do_not_grow_the_memory():
    step, xs = kl.sequence(lambda x, value: add[1, 4](x, value)), list(zeros(2, 4))

    def run(count):
        for i in range(count):
            step(xs[i % 2], i % 3)
        torch.cuda.synchronize()
        return resident_bytes()

    before = run(6000)
    assert run(60_000) - before < 1 << 20
    assert xs[0][0].item() == 33_000


@pytest.mark.usefixtures("loaded_kernels")
def test_under_jax_a_kernel_is_in_order_with_what_follows():
    @jax.jit
    def filled(x):
        return kl.jax.call(slow_fill[1, 4], kl.jax.Out.like(x), 5) + x

    x = jnp.ones(4)
    filled(x).block_until_ready()
    assert filled(x + 1).tolist() == [7] * 4
