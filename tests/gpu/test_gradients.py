"""Compound epilogues and gradients at sizes of many tiles, on each engine and plan."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import kernlet as kl
from kernlet import gemm
from support.expressions import RandomEpilogue, check_random_epilogue

LARGE = (700, 1400, 600)
mlp = gemm.chain(gemm.fused(lambda gate, up: gemm.silu(gate) * up, weights=2), gemm.matmul)


def integers(*shape):
    return torch.randint(-1, 2, shape, device="cuda").bfloat16()


@pytest.mark.parametrize("seed", range(100, 140))
@pytest.mark.parametrize("engine", ["hopper", "ampere"])
def test_random_epilogues(seed, engine):
    epilogue = RandomEpilogue(seed, LARGE, unit=[2, 16][seed % 2])
    check_random_epilogue(epilogue, torch.bfloat16, "cuda", engine=engine)


@pytest.mark.parametrize("seed", range(140, 146))
def test_random_epilogues_on_the_portable_engine(seed):
    check_random_epilogue(RandomEpilogue(seed, LARGE), torch.float32, "cuda", engine="portable")


@pytest.mark.parametrize(("seed", "engine"), [(146, "cutlass"), (147, "cutlass-sm80")])
def test_cutlass_has_gradients(seed, engine):
    epilogue = RandomEpilogue(seed, LARGE, is_pointwise=True, unit=8)
    check_random_epilogue(epilogue, torch.bfloat16, "cuda", engine=engine)


@pytest.mark.parametrize("size", [(21, 1008, 2112), (1109, 656, 552)], ids=str)
@pytest.mark.parametrize("weights", [1, 2])
@pytest.mark.parametrize("engine", ["hopper", "ampere"])
def test_every_plan(size, weights, engine):
    def function(*values):
        h = sum(values)
        return h, gemm.pairs(h)[1], gemm.amax(h, -1), gemm.sum(h, -2), gemm.amin(h, None)

    m, n, k = size
    fused = gemm.fused(function, weights=weights)
    a, *bs, x = inputs = integers(m, k), *(integers(n, k).T for _ in range(weights)), integers(m, n)
    h = a.float() @ sum(bs).float() + x
    expected = h.bfloat16(), h[:, 1::2].bfloat16(), h.amax(-1), h.sum(-2), h.amin()
    plans = fused._plans(*inputs, engine=engine)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(plans.compile, {name: i for i, name in enumerate(plans.kernels())}.values()))
    wrong = []
    for index, name in enumerate(plans.names()):
        plans.force(index)
        outs = fused(
            *inputs, out=tuple(torch.full_like(x, torch.nan) for x in expected), engine=engine
        )
        wrong += [] if all(map(torch.equal, outs, expected)) else [name]
    assert wrong == []


def test_a_training_step_gives_the_same_bits_and_can_be_captured():
    shapes = (1000, 512), (1376, 512), (1376, 512), (512, 1376), (5003, 512)
    x, w1, w3, w2, head = inputs = [(integers(*shape) / 16).requires_grad_() for shape in shapes]
    target = torch.randint(5003, (1000,), device="cuda")

    def step():
        loss = kl.torch.linear_cross_entropy(mlp((x, w1.T, w3.T), (w2.T,)), head, target)
        return torch.autograd.grad(loss, inputs)

    with torch.cuda.stream(stream := torch.cuda.Stream()):
        stream.wait_stream(torch.cuda.default_stream())
        first = step()
    torch.cuda.synchronize()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), stream=stream):
        captured = step()
    for _ in range(3):
        graph.replay()
        assert all(map(torch.equal, captured, first))

    exact = [tensor.detach().double().requires_grad_() for tensor in inputs]
    h = (torch.nn.functional.silu(exact[0] @ exact[1].T) * (exact[0] @ exact[2].T)) @ exact[3].T
    loss = torch.nn.functional.cross_entropy(h @ exact[4].T, target)
    for ours, theirs in zip(first, torch.autograd.grad(loss, exact), strict=True):
        assert (ours - theirs).norm() < 0.02 * theirs.norm()


def test_chunks_bound_the_memory():
    x, weight = (integers(rows, 64).requires_grad_() for rows in (4096, 32768))
    target = torch.randint(32768, (4096,), device="cuda")
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    kl.torch.linear_cross_entropy(x, weight, target, chunk_rows=256).backward()
    assert torch.cuda.max_memory_allocated() - before < 2 * (256 * 32768 + 2 * weight.numel())
