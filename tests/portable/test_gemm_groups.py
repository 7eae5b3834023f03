"""Grouped GEMMs, and those on quantised matrices, against float64."""

import dataclasses

import numpy as np
import pytest
import suite
import torch

import kernlet as kl
from kernlet import gemm
from support import gemm as support
from support.gemm import E4M3
from support.layer_cases import Layer

# Empty groups at the start, in the middle and at the end, and rows that are in none.
UNEVEN = (0, 3, 3, 70, 71, 135, 135)
# More groups than a warp has lanes.
MANY = tuple(np.random.default_rng(0).integers(0, 5, 70).cumsum())
# They fall, and pass both the first row and the last.
WILD = (-5, 40, 20, 90, 2**31 - 1, 7)

LAYERS = [
    *(Layer((150, 70, 45), ends) for ends in (UNEVEN, MANY, WILD, (150,), (0, 150, 150), (0,))),
    *(Layer(size, (0, 9)) for size in [(0, 8, 8), (20, 0, 8), (20, 8, 0)]),
    Layer((150, 70, 45), UNEVEN, gather=True, orders="FC"),
    Layer((150, 70, 45), WILD, gather=True, weights=2),
    *(Layer((150, 134, 45), ends, kind="reducing") for ends in (UNEVEN, MANY, WILD, (0,))),
    Layer((150, 134, 45), UNEVEN, kind="paired"),
    *(Layer((40, 70, 150), ends, along_k=True, orders="FC") for ends in (UNEVEN, WILD, (150,))),
    Layer((40, 70, 150), UNEVEN, along_k=True, gather=True),
    Layer((40, 70, 150), UNEVEN, along_k=True, kind="reducing"),
    *(Layer((m, 130, 300), a="fp8-group", b="fp8-block") for m in (1, 150)),
    Layer((150, 130, 300), UNEVEN, gather=True, a="fp8-group", b="fp8-block", weights=2),
    Layer((150, 130, 300), a="fp8-block", b="fp8-group", orders="FC"),
    *(Layer((9, 130, 300), a=a, b="fp8-row", batch=(2, 3)) for a in ("fp8-row", E4M3)),
    Layer((150, 70, 300), UNEVEN, a="int8-row", b="int8-row"),
    Layer((20, 130, 300), b="fp8-block"),
    Layer((150, 300, 45), UNEVEN, kind="quantizing"),
    Layer((9, 300, 45), batch=(2,), kind="quantizing_pairs"),
]


@pytest.mark.parametrize("layer", LAYERS, ids=str)
def test_against_float64(run, layer):
    if run is suite.on_cpu:
        layer.check(support.on_cpu)
    else:
        for engine in ("auto", "ampere", "portable"):
            dataclasses.replace(layer, engine=engine).check(support.on_gpu)


def routed(device, sizes, k=24, n=40):
    torch.manual_seed(len(sizes))
    ends = torch.tensor(sizes, device=device).cumsum(0)
    return torch.randn(30, k, device=device), torch.randn(len(sizes), n, k, device=device), ends


def by_loop(x, w, ends):
    out = x.new_zeros(len(x), w.shape[1])
    for weight, begin, end in zip(w, [0, *ends], ends, strict=False):
        out[begin:end] = x[begin:end] @ weight.T
    return out


def test_a_sequence_follows_new_routing_with_no_new_trace(device):
    traces = []

    @kl.sequence
    def step(tokens, weights, out):
        traces.append(tokens.shape)
        gemm.matmul(tokens, weights.mT, out=out)

    for sizes in [(10, 0, 20), (0, 30, 0), (1, 2, 3)]:
        x, w, ends = routed(device, sizes)
        weights, order = gemm.quantize(w, "int8-row"), torch.randperm(30, device=device)
        out = torch.empty(30, 40, device=device)
        step(gemm.Grouped(x, ends, gather=order), weights, out)
        torch.testing.assert_close(out, by_loop(x[order], weights.dequantize("float32"), ends))
    assert traces == [(30, 24)]


def test_a_sequence_method_follows_replaced_weights(device):
    class Experts:
        @kl.sequence(static="self")
        def forward(self, x, ends, out):
            gemm.matmul(gemm.Grouped(x, ends), self.weights.mT, out=out)

    experts, (x, w, ends) = Experts(), routed(device, (10, 0, 20))
    out = torch.empty(30, 40, device=device)
    for scale in (1, 2, 3):
        experts.weights = gemm.quantize(scale * w, "int8-row")
        experts.forward(x, ends, out)
        torch.testing.assert_close(out, by_loop(x, experts.weights.dequantize("float32"), ends))


@pytest.mark.parametrize(
    ("ends", "gather", "message"),
    [
        ([10, 5, 30], None, r"ends\[1\] is 5, but its group starts at row 10"),
        ([-1, 5, 30], None, r"ends\[0\] is -1, but its group starts at row 0"),
        ([10, 20, 31], None, r"ends\[2\] is 31, but there are 30 rows"),
        ([1, 2, 3], [0, 30, 1], r"gather\[1\] is 30, but the matrix has 30 rows"),
        ([1, 2, 3], [0, 1, -1], r"gather\[2\] is -1"),
    ],
)
def test_checking_reports_ends_and_indices(device, ends, gather, message):
    x, w, _ = routed(device, (1, 2, 3))
    ends, gather = (y and torch.tensor(y, device=device) for y in (ends, gather))
    out = torch.full((30 if gather is None else 3, 40), 7.0, device=device)
    with kl.checking(), pytest.raises(kl.KernelError, match=message) as error:
        gemm.matmul(gemm.Grouped(x, ends, gather=gather), w.mT, out=out)
    assert error.value.kind == "bounds"
    assert (out == 7).all()


def test_checking_passes_indices_that_are_in_no_group(device):
    x, w, ends = routed(device, (1, 0, 1))
    gather = torch.tensor([5, 3, -1], device=device)
    with kl.checking():
        result = gemm.matmul(gemm.Grouped(x, ends, gather=gather), w.mT)
    torch.testing.assert_close(result, by_loop(x[gather], w, ends))
