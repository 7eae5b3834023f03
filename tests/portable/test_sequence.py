"""A sequence gives what its plain function gives."""

import random
import weakref
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import kernlet as kl
from kernlet import gemm
from support.kernels import add, axpy

scaled_sum = gemm.fused(lambda acc, scale, x: acc * scale + x)
gather = kl.Kernel(
    """#include <kernlet/view.cuh>
    __global__ void gather(kernlet::View<const float, 2> x, float* y, float2 line,
                           const float* no) {
      for (int i = 0; i < x.size(0) * x.size(1); ++i)
        y[i] = no ? 0 : line.x * x(i / x.size(1), i % x.size(1)) + line.y;
    }""",
    "gather",
)


def test_new_arrays_and_numbers_need_no_new_trace(device):
    @kl.sequence(static="times")
    def repeat(a, x, y, times=2):
        for _ in range(times):
            axpy[1, len(x)](a, x, y)
        return y

    pick = random.Random(0)
    arrays = [torch.ones(pick.choice([3, 4]), device=device) for _ in range(8)]
    expected = [x.clone() for x in arrays]
    seen = set()
    for _ in range(60):
        i, j = pick.sample(range(8), 2)
        a, times = pick.choice([0.25, -0.5, 0, -1]), pick.choice([0, 1, 2])
        if len(arrays[i]) == len(arrays[j]):
            assert repeat(a, arrays[i], y=arrays[j], times=times) is arrays[j]
            repeat.__wrapped__(a, expected[i], expected[j], times)
            seen.add((len(arrays[i]), times))
    assert all(map(torch.equal, arrays, expected))
    assert repeat.stats() == (len(seen), len(seen))


@pytest.mark.parametrize("count", [17, 1000])
def test_many_arrays_of_which_one_is_repeated(device, count):
    @kl.sequence
    def add_positions(arrays):
        for position, x in enumerate(arrays):
            add[1, 1](x, position)

    for _ in range(2):
        arrays = [torch.zeros(1, device=device) for _ in range(count)]
        add_positions([*arrays, arrays[0]])
        assert torch.cat(arrays).tolist() == [count, *range(1, count)]
    assert add_positions.stats().traces == 1


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x[1].T,
        lambda x: x[:, 1:, 2],
        lambda x: x.mT[-1, ::2],
        lambda x: x.reshape(-1, 6)[1:],
        lambda x: x.transpose(0, 2)[..., 1],
        lambda x: x[1, 2, 3][None, None],
        lambda x: x[0, 3:],
        lambda x: x.contiguous().flatten(1).detach(),
        lambda x: x.flatten(0, -2).chunk(4)[-1],
        lambda x: x.permute(2, 0, 1)[1].chunk(2, -1)[1],
        lambda x: x.ravel().unsqueeze(-1),
    ],
)
def test_views_follow_their_argument(device, view):
    @kl.sequence
    def flatten(x, y, line, none):
        gather[1, 1](view(x), kl.Pointer(y), line, none)

    for slope in (1.0, 2.0):
        x, y = torch.randn(2, 3, 4, device=device), torch.zeros(24, device=device)
        flatten(x, y, (slope, 0), None)
        assert torch.equal(y[: view(x).numel()], slope * view(x).flatten())
    assert flatten.stats().traces == 1


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_products_as_their_arrays_gain_and_lose_alignment(device, dtype):
    def layers(x, weights, scale, out):
        hidden = torch.empty_like(x)
        gemm.matmul(x, weights[0].T, out=hidden)
        scaled_sum(hidden, weights[1].T, scale, x, out=out)

    def normal(rows, offset):
        return (
            torch.randn(rows * 64 + 1, device=device).to(dtype)[offset:][: rows * 64].view(rows, 64)
        )

    replayed = kl.sequence(layers)
    for i, offsets in enumerate([(0, 0, 0), (1, 0, 0), (0, 1, 1), (0, 1, 1), (0, 0, 0), (0, 0, 0)]):
        x, weights = normal(24, offsets[0]), [normal(64, offsets[1]), normal(64, 0)]
        out, expected = normal(24, offsets[2]), normal(24, 0)
        replayed(x, weights, 0.5 + i, out)
        layers(x, weights, 0.5 + i, expected)
        assert torch.equal(out, expected)
    assert replayed.stats().traces == 1


def test_what_it_closes_over_is_kept_and_read_again(device):
    holder = [torch.ones(4, device=device)]
    alive = weakref.ref(holder[0])
    step = kl.sequence(lambda y: axpy[1, 4](1.0, holder[0], y))
    y = torch.zeros(4, device=device)
    step(y)
    holder.clear()
    alive().data = torch.full((4,), 10.0, device=device)
    step(y)
    assert y.tolist() == [11] * 4
    assert step.stats().traces == 1
    step.clear()
    assert alive() is None


@pytest.mark.parametrize(
    "view", [lambda w: w, lambda w: w.T, lambda w: w.data, lambda w: w.detach().chunk(2)[1]]
)
def test_a_tensor_that_it_closes_over_may_get_other_memory(device, view):
    weight, y = torch.nn.Parameter(torch.empty(0)), torch.zeros(8, device=device)
    step = kl.sequence(lambda y: gather[1, 1](view(weight), y, (1, 0), None))
    for shape in [(2, 2), (2, 2), (4, 2), (2, 2)]:
        weight.data = torch.randn(shape, device=device)
        step(y)
        assert torch.equal(y[: view(weight).numel()], view(weight).flatten())
    traces = step.stats().traces
    step(y)
    assert step.stats() == (traces, 1)


def test_a_dropped_model_takes_its_traces_and_arrays_with_it(device):
    class Model:
        weight = None

        @kl.sequence(static="self")
        def __call__(self, y):
            axpy[1, 4](1, self.weight, y)

    model, y = Model(), torch.zeros(4, device=device)
    model.weight = torch.ones(4, device=device)
    alive = weakref.ref(model.weight)
    model(y)
    assert y.tolist() == [1] * 4
    del model
    assert (alive(), Model.__call__.stats()) == (None, (1, 0))


def test_dicts_named_tuples_and_bools(device):
    pair = namedtuple("pair", "old new")

    @kl.sequence
    def step(state, options):
        if options["run"] is True:
            axpy[1, 4](options["a"], state.old, state.new)
        return pair(state.new, state.old)

    state = pair(torch.ones(4, device=device), torch.ones(4, device=device))
    for options in [
        {"a": 1, "run": True},
        {"a": 2, "run": True},
        {"a": 9, "run": False},
        {"run": True, "a": 3},
    ]:
        state = step(state, options)
    assert (state.old[0], state.new[0], step.stats().traces) == (11, 2, 3)


def test_a_placeholder_tells_what_its_tensor_would(device):
    def facts(x):
        return (
            *(x.is_contiguous(), x.is_cuda, x.element_size(), x.nbytes, x.shape.numel()),
            torch.empty_like(x).stride(),
        )

    seen, x = [], torch.empty(2, 3, 4, dtype=torch.int16, device=device)
    tensors = [x, x.permute(2, 0, 1), x[:, ::2], x.mT[:, ::2], x[:1].expand(2, 3, 4)]
    for tensor in tensors:
        kl.sequence(lambda x: seen.append(facts(x)))(tensor)
    assert seen == list(map(facts, tensors))


def test_a_temporary_of_a_structured_dtype():
    seen, x = [], np.empty((2, 3), "i4,f4").T
    kl.sequence(lambda x: seen.append(np.empty_like(x)))(x)
    assert (seen[0].dtype, seen[0].strides) == (x.dtype, x.strides)


def test_a_refused_call_launches_nothing(device):
    @kl.sequence
    def both(x, n):
        add[1, 4](x, 1)
        kl.Kernel("__global__ void k(float* x, short n) { *x += n; }", "k")[1, 1](x, n)

    x = torch.zeros(4, device=device)
    both(x, 10)
    for _ in range(2):
        with pytest.raises(kl.ArgumentOverflowError, match="k, argument 2 of 2"):
            both(x, 70000)
    both(x, 10)
    assert x.tolist() == [22, 2, 2, 2]


def test_a_sequence_inside_another_is_part_of_it(device):
    inner = kl.sequence(lambda x, value: add[1, 4](x, value))

    class Model:
        @kl.sequence(static="self")
        def forward(self, *rows, value):
            for row in rows:
                inner(row, value)

    x, model = torch.zeros(2, 4, device=device), Model()
    model.forward(*x, value=1)
    model.forward(x[1], x[1], value=2)
    assert x[:, 0].tolist() == [1, 5]
    assert (model.forward.stats().traces, inner.stats().traces) == (1, 0)


def test_threads_share_a_sequence_and_its_temporaries(device):
    @kl.sequence
    def through(x, out):
        middle = x.new_empty(x.shape)
        gather[1, 1](x, middle, (2, 0), None)
        gather[1, 1](middle, out, (1, 1), None)

    def work(value):
        x, outs = (
            torch.full((4, 64), float(value), device=device),
            torch.zeros(40, 256, device=device),
        )
        if device == "cuda":
            torch.cuda.synchronize()
            torch.cuda.set_stream(torch.cuda.Stream())
        for out in outs:
            through(x, out)
        return outs.unique().tolist()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [[1], [3], [5], [7]]
