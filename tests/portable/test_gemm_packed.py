"""The 4-bit formats: making them, and GEMMs on them."""

import pickle

import numpy as np
import pytest
import torch

import kernlet as kl
from kernlet import gemm
from support import ROOT
from support.gemm import from_nvfp4, on_cpu, on_gpu
from support.layer_cases import Layer
from support.quantized import random_quantized

E2M1 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])


def uneven(device, *shape):
    torch.manual_seed(0)
    x = torch.randn(shape) * 10 ** torch.linspace(-3, 2, shape[-2])[:, None]
    return (x * torch.linspace(0, 3, shape[-1])).to(device)


def largest_in_groups(x, group):
    pooled = torch.max_pool1d(x.abs().flatten(0, -2), group, ceil_mode=True)
    return pooled.repeat_interleave(group, -1)[:, : x.shape[-1]].view(x.shape)


@pytest.mark.parametrize("group", [None, 16, 48, -1])
def test_int4_rounds_to_nearest(device, group):
    whole = uneven(device, 2, 3, 150, 304)
    for x in (whole[0, 0], whole[..., :1, 5:], whole[:, :2].mT):
        q = gemm.quantize(x, "int4", group=group)
        size = x.shape[-1] if group == -1 else group or 128
        scales = (largest_in_groups(x.cpu(), size) / 7).bfloat16().float()
        expected = (x.cpu() / scales).nan_to_num().round() * scales
        assert (q.shape, q.format) == (x.shape, "int4")
        assert torch.equal(q.dequantize(torch.float32).cpu(), expected)
        assert torch.equal(q.mT.dequantize(torch.float32).cpu(), expected.mT)


def test_mxfp4_follows_its_specification(device):
    x = uneven("cpu", 2, 130, 90)
    scales = torch.exp2(largest_in_groups(x, 32).frexp().exponent - 3.0)
    nearest = ((x / scales).abs()[..., None] - E2M1).abs().argmin(-1)
    found = gemm.quantize(x.to(device), "mxfp4").dequantize(torch.float32)
    assert torch.equal(found.cpu(), x.sign() * E2M1[nearest] * scales)


def test_each_nvfp4_matrix_is_what_quantize_nvfp4_gives(device):
    x = uneven(device, 2, 130, 80) * torch.tensor([1, 1e-3], device=device)[:, None, None]
    for matrix, found in zip(x, gemm.quantize(x, "nvfp4").dequantize(torch.float32), strict=True):
        values, scales, factor = (part.cpu().numpy() for part in gemm.quantize_nvfp4(matrix))
        np.testing.assert_allclose(found.cpu(), from_nvfp4(values, scales) * factor, rtol=2e-7)


@pytest.mark.parametrize("format", ["int4", "mxfp4", "nvfp4"])
def test_zeros_stay_zeros_and_what_is_not_finite_shows(device, format):
    x = torch.zeros(3, 1, 16, device=device)
    x[1, 0, 5], x[2, 0, 5] = torch.nan, torch.inf
    back = gemm.quantize(x, format).dequantize(torch.float32)
    assert (back[0] == 0).all()
    assert back[1:].isnan().all()
    for shape in [(0, 5), (5, 0), (0, 5, 5)]:
        assert gemm.quantize(x.new_empty(shape), format).dequantize("float32").shape == shape


@pytest.mark.parametrize(("format", "bits"), [("int4", 4.125), ("mxfp4", 4.25), ("nvfp4", 4.5)])
def test_only_codes_and_scales_are_kept(device, format, bits):
    q = gemm.quantize(uneven(device, 256, 1024), format)
    assert 0 <= q.nbytes - 256 * 1024 * bits / 8 <= 16


@pytest.mark.parametrize(
    "layer",
    [
        Layer((5, 70, 203), b="gptq-ordered", weights=2, batch=(2,)),
        Layer((50, 70, 96), (3, 3, 40), gather=True, b="gptq-ordered", kind="quantizing"),
        Layer((50, 70, 96), (3, 3, 40), gather=True, a="int4", b="fp8-row"),
        Layer((5, 70, 96), a="nvfp4", b="mxfp4", batch=(2,), engine="portable"),
    ],
    ids=str,
)
def test_against_float64(device, layer):
    layer.check(on_cpu if device == "cpu" else on_gpu)


with_update = gemm.fused(lambda acc, update: acc + 2 * update)


@pytest.mark.parametrize(("format", "k"), [("gptq-ordered", 136), ("int4", 75)])
def test_lora_trains_over_a_frozen_weight(device, format, k):
    frozen = random_quantized(np.random.default_rng(0), (50, k), format)
    frozen = frozen._with_parts([torch.from_numpy(part) for part in frozen._parts]).to(device)
    torch.manual_seed(0)
    leaves = [
        torch.randn(shape, device=device, requires_grad=True)
        for shape in [(2, 9, k), (k, 4), (4, 50)]
    ]

    def ours(x, down, up):
        return with_update(x, frozen.T, x @ down @ up)

    def plain(x, down, up):
        return x @ frozen.dequantize(torch.float32).T + 2 * (x @ down @ up)

    def outcome(function):
        y = function(*leaves)
        return y, *torch.autograd.grad(y.square().sum(), leaves)

    expected = outcome(plain)
    for function in (
        ours,
        *(
            torch.compile(f, fullgraph=True, dynamic=True, backend="aot_eager")
            for f in (ours, plain)
        ),
    ):
        for found, wanted in zip(outcome(function), expected, strict=True):
            assert (found - wanted).norm() < 1e-5 * wanted.norm()
    torch.compiler.reset()


def test_a_sequence_follows_new_weights(device):
    @kl.sequence
    def layer(x, w, q, out):
        gemm.matmul(x, gemm.quantize(w, q.format, out=q).T, out=out)

    x, out = uneven(device, 3, 64), torch.empty(3, 20, device=device)
    for format, group in [("int4", 32), ("int4", 32), ("int4", 16), ("nvfp4", None)]:
        w = torch.randn(20, 64, device=device)
        layer(x, w, gemm.quantize(0 * w, format, group=group), out)
        assert torch.equal(out, gemm.matmul(x, gemm.quantize(w, format, group=group).T))
    assert layer.stats().traces == 3


def test_it_pickles_and_moves(device, tmp_path):
    q = gemm.quantize(uneven(device, 2, 20, 70), "nvfp4").mT
    expected = q.dequantize(torch.float32).cpu()
    torch.save(q.to("cpu"), tmp_path / "q")
    with torch.serialization.safe_globals([gemm.Quantized]):
        on_host = torch.load(tmp_path / "q")
    assert torch.equal(on_host.dequantize(torch.float32), expected)
    assert torch.equal(on_host.to(device)[np.int64(1)].dequantize(torch.float32).cpu(), expected[1])


def test_a_stored_one_opens():
    stored = pickle.loads((ROOT / "tests/stored/quantized_1_packed").read_bytes())
    for q, expected in stored:
        np.testing.assert_array_equal(q.dequantize("float32"), expected)
    assert [q.format for q, _ in stored] == ["int4", "mxfp4", "nvfp4", "int4", "int4", "int4"]
