"""load_quantized, on files that each format's own package writes."""

import types

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from transformers.integrations.finegrained_fp8 import Fp8Dequantize, Fp8Quantize

import kernlet as kl
from kernlet import gemm
from support.compressed import compress

BLOCK_FP8 = {"quant_method": "fp8", "fmt": "e4m3", "weight_block_size": [128, 128]}


def weight(*shape):
    """Each row and column has a size of its own, so a scale in the wrong place shows."""
    torch.manual_seed(0)
    return (
        torch.randn(shape)
        * torch.linspace(0.1, 2, shape[-2])[:, None]
        * torch.linspace(3, 0.2, shape[-1])
    )


def read_layer(folder):
    return {name.split(".")[-1]: x for name, x in load_file(folder / "model.safetensors").items()}


def through_a_file(folder, tensors):
    save_file(tensors, folder / "model.safetensors")
    return read_layer(folder)


def by_compressed_tensors(folder, scheme, shape, dtype=torch.bfloat16):
    """A layer's tensors, its config, and the weight that the package reads back."""
    model = torch.nn.Sequential(layer := torch.nn.Linear(*reversed(shape), dtype=dtype))
    layer.weight.data = weight(*shape).to(dtype)
    config = compress(model, scheme, folder)
    tensors = read_layer(folder)
    return tensors, config, layer.weight.data


@pytest.mark.parametrize(
    ("scheme", "shape", "dtype", "format"),
    [
        ("FP8", (70, 48), torch.bfloat16, "fp8-row"),
        ("FP8_DYNAMIC", (70, 48), torch.float16, "fp8-row"),
        ("FP8_BLOCK", (300, 200), torch.bfloat16, "fp8-block"),
        (
            {"type": "float", "strategy": "group", "group_size": 128},
            (5, 256),
            torch.float32,
            "fp8-group",
        ),
        ("W8A8", (70, 48), torch.float32, "int8-row"),
    ],
)
def test_compressed_tensors(tmp_path, scheme, shape, dtype, format):
    tensors, config, expected = by_compressed_tensors(tmp_path, scheme, shape, dtype)
    loaded = gemm.load_quantized(tensors, config)
    assert (loaded.format, loaded.shape) == (format, shape)
    assert loaded.values is tensors["weight"]
    assert torch.equal(loaded.dequantize(dtype), expected)
    assert (expected - weight(*shape)).norm() < 0.04 * expected.norm()

    experts = {name: torch.stack([x, x]) for name, x in tensors.items()}
    experts["weight_scale"][1] *= 2
    stacked = gemm.load_quantized(experts, config).dequantize(torch.float32)
    assert torch.equal(stacked[1], 2 * stacked[0])
    assert torch.equal(stacked[0].to(dtype), expected)


@pytest.mark.parametrize(
    ("scheme", "shape", "dtype", "format"),
    [
        ("W4A16", (70, 256), torch.bfloat16, "int4"),
        ("W4A16_ASYM", (70, 256), torch.float16, "int4"),
        (
            {"num_bits": 4, "strategy": "channel", "symmetric": False},
            (133, 50),
            torch.float32,
            "int4",
        ),
        ({"num_bits": 4, "group_size": 48}, (9, 144), torch.bfloat16, "int4"),
        ("NVFP4A16", (70, 48), torch.bfloat16, "nvfp4"),
        ("MXFP4A16", (70, 96), torch.bfloat16, "mxfp4"),
    ],
)
def test_four_bits_from_compressed_tensors(tmp_path, scheme, shape, dtype, format):
    tensors, config, expected = by_compressed_tensors(tmp_path, scheme, shape, dtype)
    loaded = gemm.load_quantized(tensors, config)
    assert (loaded.format, loaded.shape) == (format, shape)
    # The package rounds NVFP4's scale once more.
    tolerance = 2**-7 if format == "nvfp4" else 0
    torch.testing.assert_close(loaded.dequantize(dtype), expected, rtol=tolerance, atol=0)
    assert (expected - weight(*shape)).norm() < 0.2 * expected.norm()
    experts = gemm.load_quantized(
        {name: torch.stack([x, x]) for name, x in tensors.items()}, config
    )
    assert torch.equal(experts[1].dequantize(dtype), loaded.dequantize(dtype))


@pytest.mark.parametrize(
    ("scheme", "message"),
    [
        ("W8A16", "num_bits is '8'"),
        ({"type": "float", "strategy": "block", "block_structure": [64, 64]}, "'64,64'"),
        ({"type": "float", "strategy": "group", "group_size": 64}, "group_size is '64'"),
    ],
)
def test_other_schemes_are_refused_by_name(tmp_path, scheme, message):
    tensors, config, _ = by_compressed_tensors(tmp_path, scheme, (128, 128))
    with pytest.raises(kl.ArgumentValueError, match=message):
        gemm.load_quantized(tensors, config)


@pytest.mark.parametrize("scale_format", ["float", "ue8m0"])
@pytest.mark.parametrize("shape", [(256, 384), (3, 128, 256)], ids=str)
def test_block_fp8_from_transformers(tmp_path, scale_format, shape):
    config = transformers.FineGrainedFP8Config(scale_fmt=scale_format)
    owner = types.SimpleNamespace(quantization_config=config)
    tensors = through_a_file(tmp_path, Fp8Quantize(owner).convert({"up.weight": weight(*shape)}))
    expected = Fp8Dequantize(owner)._dequantize_one(
        tensors["weight"], tensors["weight_scale_inv"], torch.float32
    )
    loaded = gemm.load_quantized(tensors, config)
    assert torch.equal(loaded.dequantize(torch.float32), expected)
    x = torch.randn(3, shape[-1])
    torch.testing.assert_close(gemm.matmul(x, loaded.mT), x @ expected.mT, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float16", "float8_e8m0fnu"])
def test_partial_blocks_in_numpy(dtype):
    scales = np.array([[1, 2], [4, 0.5]], dtype)
    tensors = {"weight": np.ones((129, 130), "float8_e4m3fn"), "weight_scale_inv": scales}
    items = gemm.load_quantized(tensors, BLOCK_FP8).dequantize("float32")
    assert items[127:, 127:].tolist() == [[1, 2, 2], [4, 0.5, 0.5]]


def test_every_power_of_two_as_a_scale():
    scales = np.arange(256, dtype="uint8").view("float8_e8m0fnu")[None]
    tensors = {"weight": np.ones((1, 256 * 128), "float8_e4m3fn"), "weight_scale_inv": scales}
    np.testing.assert_array_equal(
        gemm.load_quantized(tensors, BLOCK_FP8).scales, scales.astype("float32")
    )


def test_fp8_with_one_scale():
    tensors = {"weight": np.ones((2, 3), "float8_e4m3fn"), "weight_scale": np.array(3, "float32")}
    assert (gemm.load_quantized(tensors, {"quant_method": "fp8"}).dequantize("float32") == 3).all()


def compressed(**weights):
    group = {
        "weights": {"type": "float", "strategy": "block", "block_structure": [128, 128], **weights}
    }
    return {
        "quant_method": "compressed-tensors",
        "format": "float-quantized",
        "config_groups": {"group_0": group},
    }


ENDLESS = {}
ENDLESS["inner"] = ENDLESS


@pytest.mark.parametrize(
    ("change", "config", "message"),
    [
        ({"weight": None}, {}, "has no weight"),
        ({"weight_scale_inv": None}, {}, "no weight_scale_inv or weight_scale"),
        ({"weight_scale": torch.ones(2, 3)}, {}, "both weight_scale_inv and weight_scale"),
        ({"weight_zero_point": torch.ones(2, 3), "g_idx": torch.ones(3)}, {}, "'g_idx' is no part"),
        ({"up.bias": torch.ones(3)}, {}, "after its last dot"),
        (
            {"weight": torch.ones(200, 300, dtype=torch.int8)},
            {},
            "float8_e4m3fn, as the config says",
        ),
        ({"weight": torch.ones(300).to(torch.float8_e4m3fn)}, {}, r"the shape \(N, K\)"),
        ({"weight_scale_inv": torch.ones(3, 2)}, {}, r"\(2, 3\) of fp8-block.*\(200, 300\)"),
        ({"weight_scale_inv": torch.ones(2, 3, dtype=torch.uint8)}, {}, "float32 or bfloat16"),
        ({}, {"weight_block_size": None}, "expected one item"),
        ({}, {"weight_block_size": [1, 128]}, "weight_block_size is '1,128'"),
        ({}, {"fmt": "e5m2"}, "fmt is 'e5m2'"),
        ({}, {"quant_method": "bitsandbytes"}, "quant_method is 'bitsandbytes'"),
        ({}, {"quant_method": None}, "(?s)quant_method is missing.*quantization_config"),
        ({}, compressed(symmetric=False), "symmetric is 'false'"),
        ({}, compressed(num_bits=4), "num_bits is '4'"),
        ({}, compressed() | {"transform_config": {"groups": 1}}, "transform_config"),
        ({}, ENDLESS, "at most 8 levels"),
    ],
)
def test_what_would_be_misread_is_refused(change, config, message):
    tensors = {
        "weight": torch.ones(200, 300).to(torch.float8_e4m3fn),
        "weight_scale_inv": torch.ones(2, 3),
    }
    with pytest.raises(kl.Error, match=message):
        gemm.load_quantized(tensors | change, BLOCK_FP8 | config)
