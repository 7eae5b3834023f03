"""The fast engines. The table's kernels are compiled side by side, before the first test."""

import functools
import os
from concurrent.futures import ThreadPoolExecutor

import cupy
import numpy as np
import pytest
import torch

import kernlet as kl
from kernlet import gemm
from support.gemm import check_nvfp4, from_nvfp4, matrix, on_gpu
from support.gemm_cases import CASES, compile_jobs, doubled
from support.kernels import slow_fill

pytestmark = pytest.mark.filterwarnings("error:GEMMs run on the portable engine")


@pytest.fixture(scope="module", autouse=True)
def _compiled():
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda job: job(), compile_jobs()))


@pytest.fixture(params=["hopper", "ampere", "cutlass"])
def engine(request):
    return request.param


@pytest.fixture
def matmul(engine):
    return functools.partial(gemm.matmul, engine=engine)


def ones(*shape):
    return torch.ones(shape, dtype=torch.float16, device="cuda")


@pytest.mark.parametrize("case", CASES, ids=str)
def test_against_float64(case):
    case.check(on_gpu)


@pytest.mark.parametrize("offset", [0, 1])
def test_ones(engine, offset):
    a, out = matrix((3, 7), "float16", offset=offset, values=1), matrix((3, 5), "float16")
    on_gpu(gemm.matmul, a, np.ones((7, 5), "float16"), out=out, engine=engine)
    assert out.tolist() == [[7] * 5] * 3


def test_two_libraries_with_the_same_instantiation(matmul, engine):
    a, b = ones(8, 16), ones(8, 16).T
    for _ in range(2):
        assert (matmul(a, b) == 16).all()
        assert (doubled(a, b, engine=engine) == 32).all()


def test_each_product_of_a_chain_waits_for_the_last(matmul):
    x, spare, shift = (
        ones(64, 512).cumsum(1),
        ones(64, 512),
        torch.eye(512).roll(1, 0).half().cuda(),
    )
    expected = x.roll(200, 1)
    for _ in range(100):
        matmul(x, shift.T, out=spare)
        matmul(spare, shift.T, out=x)
    assert torch.equal(x, expected)


def test_a_batch_longer_than_a_grid(matmul):
    a = torch.randint(8, (70000, 2, 8), device="cuda").half()
    assert torch.equal(matmul(a, a.mT), a @ a.mT)


@pytest.mark.parametrize("k", [16, 7], ids=["aligned", "with a workspace"])
def test_graph_capture(matmul, engine, k):
    a, b, out = ones(8, k), ones(8, k).T, ones(8, 8)
    matmul(a, b, out=out)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        matmul(a, b, out=out)
        fresh = doubled(a, b, engine=engine)
    for value in (2, 3):
        a.fill_(value)
        graph.replay()
        assert (out == value * k).all()
        assert (fresh == 2 * value * k).all()


def test_the_current_stream_is_used(matmul):
    a, b, wait = ones(8, 16), ones(8, 16).T, torch.zeros(4, device="cuda")
    matmul(a, b)
    slow_fill[1, 4](wait, 1)
    torch.cuda.synchronize()
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        slow_fill[1, 4](wait, 1)
        result = matmul(a.fill_(2), b)
        assert not stream.query()
        assert (result == 32).all()


def test_streams_and_threads_do_not_share_workspaces(matmul):
    def work(value):
        with torch.cuda.stream(torch.cuda.Stream()):
            a, b = ones(16, 2001) * value, ones(16, 2001).T
            return all((x == 2001 * value).all() for x in [matmul(a, b) for _ in range(200)])

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, [1, 2, 4, 8]))


@pytest.mark.parametrize("library", ["torch", "cupy", "numba", "jax", "kernlet"])
def test_the_result_is_an_array_of_the_same_library(library):
    if library == "numba":
        np.row_stack = np.vstack  # numba-cuda 0.30 needs it.
        from numba import cuda

        up, down = cuda.to_device, lambda x: x.copy_to_host()
    elif library == "jax":
        import jax

        up, down = jax.numpy.asarray, np.asarray
    else:
        up, down = {
            "torch": (functools.partial(torch.tensor, device="cuda"), lambda x: x.cpu().numpy()),
            "cupy": (cupy.asarray, cupy.asnumpy),
            "kernlet": (kl.to_device, lambda x: x.to_numpy()),
        }[library]
    a, b = (np.arange(m * n, dtype="float16").reshape(m, n) % 9 for m, n in ((3, 7), (7, 5)))
    result = gemm.matmul(up(a), up(b))
    assert type(result) is type(up(a))
    np.testing.assert_array_equal(down(result), a @ b)


@pytest.mark.parametrize("size", [(3, 5, 16), (60, 257, 80)], ids=str)
def test_nvfp4(engine, size):
    check_nvfp4(on_gpu, *size, engine=engine)


def test_quantising_gives_what_it_does_on_the_cpu():
    x = torch.randn(130, 80, generator=torch.manual_seed(0))
    values, scales, factor = on_the_gpu = gemm.quantize_nvfp4(x.cuda())
    assert all(
        torch.equal(a.cpu(), b) for a, b in zip(on_the_gpu, gemm.quantize_nvfp4(x), strict=True)
    )
    typed = values.view(torch.float4_e2m1fn_x2), scales.view(torch.float8_e4m3fn)
    result = gemm.nvfp4_matmul(typed[0], typed[0].T, typed[1], typed[1], 1, out_dtype=torch.float32)
    exact = from_nvfp4(values.cpu().numpy(), scales.cpu().numpy())
    expected, factor = exact @ exact.T, factor.item()
    np.testing.assert_allclose(result.cpu().numpy() * factor**2, expected * factor**2, atol=1e-4)
