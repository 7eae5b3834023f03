"""load_quantized on GPTQ, AWQ, ModelOpt and gpt-oss. The files are in tests/checkpoints."""

import json

import numpy as np
import pytest
import torch
from safetensors import safe_open
from transformers.integrations.mxfp4 import convert_moe_packed_tensors

import kernlet as kl
from kernlet import gemm
from support import ROOT

FOLDER = ROOT / "tests/checkpoints"


def stored(name):
    with safe_open(FOLDER / f"{name}.safetensors", "pt") as file:
        tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
        return tensors, json.loads(file.metadata()["config"]), tensors.pop("expected")


@pytest.mark.parametrize("name", sorted(path.stem for path in FOLDER.glob("*.safetensors")))
def test_it_has_the_weights_that_the_package_reads(name):
    tensors, config, expected = stored(name)
    loaded = gemm.load_quantized(tensors | {"bias": torch.ones(32)}, config)
    assert torch.equal(loaded.dequantize(expected.dtype), expected)
    # Stacked, with other strides and other scales.
    experts = {key: torch.stack([x, x], -1).movedim(-1, 0) for key, x in tensors.items()}
    experts["weight_scale_2" if name == "modelopt" else "scales"][1] *= 2
    both = gemm.load_quantized(experts, config).dequantize(expected.dtype)
    assert torch.equal(both, torch.stack([expected, 2 * expected]))


def test_usual_zero_points_and_order_take_no_memory():
    loaded = gemm.load_quantized(*stored("gptq_v1")[:2])
    assert loaded.nbytes == gemm.quantize(torch.ones(32, 160), "int4").nbytes


@pytest.mark.parametrize("prefix", ["", "down_proj_"])
def test_the_experts_of_gpt_oss(prefix):
    torch.manual_seed(0)
    blocks = torch.randint(256, (2, 6, 90, 16), dtype=torch.uint8)
    scales = torch.randint(115, 130, (2, 6, 90), dtype=torch.uint8)
    tensors = {"blocks": blocks, "scales": scales, "bias": torch.ones(2, 6)}
    loaded = gemm.load_quantized(
        {prefix + name: x for name, x in tensors.items()}, {"quant_method": "mxfp4"}
    )
    assert (loaded.format, loaded.shape) == ("mxfp4", (2, 6, 2880))
    assert torch.equal(
        loaded.mT.dequantize(torch.bfloat16), convert_moe_packed_tensors(blocks, scales)
    )
    with pytest.raises(kl.ArgumentValueError, match="'up_blocks' is no part"):
        gemm.load_quantized(tensors | {"up_blocks": blocks}, {"quant_method": "mxfp4"})


def test_a_config_with_several_schemes_gives_each_layer_its_own():
    tensors, config, expected = stored("gptq_v2")
    config |= {
        "group_size": 128,
        "dynamic": {"+:.*up": {"bits": 8}, "+:.*down": {"group_size": 64}},
    }
    assert torch.equal(gemm.load_quantized(tensors, config).dequantize(torch.float16), expected)
    tensors, _, expected = stored("modelopt")
    layers = {"a": {"quant_algo": "FP8"}, "b": {"quant_algo": "NVFP4", "group_size": 16}}
    config = {"quantization": {"quant_algo": "MIXED_PRECISION", "quantized_layers": layers}}
    assert torch.equal(gemm.load_quantized(tensors, config).dequantize(torch.float32), expected)


def test_activation_order_in_compressed_tensors():
    weights = {"num_bits": 4, "strategy": "group", "group_size": 16, "actorder": "group"}
    config = {
        "quant_method": "compressed-tensors",
        "format": "pack-quantized",
        "config_groups": {"group_0": {"weights": weights}},
    }
    tensors = {
        "weight_packed": np.full((1, 4), 0x11119999, np.int32),
        "weight_scale": np.array([[1, 10]], np.float32),
        "weight_shape": np.array([1, 32]),
    }
    with pytest.raises(kl.ArgumentValueError, match="has no weight_g_idx"):
        gemm.load_quantized(tensors, config)
    loaded = gemm.load_quantized(tensors | {"weight_g_idx": np.arange(32) % 2}, config)
    assert loaded.dequantize("float32").tolist() == [[1, 10, 1, 10, -7, -70, -7, -70] * 4]


def ints(*shape):
    return torch.zeros(shape, dtype=torch.int32)


@pytest.mark.parametrize(
    ("name", "change", "config", "message"),
    [
        ("gptq_v1", {"qzeros": None}, {}, "has no qzeros"),
        ("gptq_v1", {"qweight": ints(20, 32).long()}, {}, "qweight: expected int32"),
        ("gptq_v1", {"qweight": ints(40, 32)}, {}, r"qweight: expected the shape \(20, 32\)"),
        ("gptq_v1", {"qweight": ints(20)}, {}, r"the shape \(K / 8, N\)"),
        ("gptq_v1", {"g_idx": ints(160)}, {}, "g_idx: expected 128 columns in each group"),
        ("gptq_v1", {"lora_A": ints(1)}, {}, "'lora_A' is no part"),
        ("gptq_v1", {}, {"group_size": 32}, r"scales: expected the shape \(5, 32\)"),
        ("gptq_v1", {}, {"group_size": 100}, "group_size is '100'"),
        ("gptq_v1", {}, {"group_size": None}, "group_size is missing"),
        ("gptq_v1", {}, {"bits": 8}, "bits is '8'"),
        ("gptq_v1", {}, {"checkpoint_format": "marlin"}, "checkpoint_format is 'marlin'"),
        ("gptq_v1", {}, {"is_marlin_format": True}, "is_marlin_format"),
        (
            "gptq_v1",
            {},
            {"checkpoint_format": "gptq_v2", "format": None},
            "(?s)version 2.*checkpoint_format",
        ),
        ("gptq_v2", {}, {"checkpoint_format": "gptq"}, "format and its checkpoint_format differ"),
        (
            "gptq_v1",
            {"g_idx": ints(0)},
            {"dynamic": {"+:up": {"group_size": 96}}},
            "both 128 and 96",
        ),
        (
            "gptq_v1",
            {},
            {"quant_method": "awq", "format": None, "checkpoint_format": None},
            "expected the shape",
        ),
        ("gptq_v1_zero_points", {}, {"meta": None}, "no stored zero point of 15"),
        ("gptq_v2", {"g_idx": None}, {}, "has no g_idx"),
        ("awq", {}, {"version": "GEMV"}, "version is 'gemv'"),
        ("awq", {}, {"zero_point": False}, "zero_point is 'false'"),
        ("awq", {}, {"quant_method": "gptq", "format": None}, "expected the shape"),
        ("modelopt", {"pre_quant_scale": torch.ones(160)}, {}, "'pre_quant_scale' is no part"),
        ("modelopt", {"weight_scale_2": torch.ones(2)}, {}, "expected one item"),
        ("modelopt", {"weight_scale": torch.ones(128, 12, dtype=torch.uint8)}, {}, r"\(32, 10\)"),
        ("modelopt", {}, {"quant_algo": "W4A8_AWQ"}, "quant_algo is 'w4a8_awq'"),
    ],
)
def test_what_would_be_misread_is_refused(name, change, config, message):
    tensors, usual, _ = stored(name)
    with pytest.raises(kl.Error, match=message):
        gemm.load_quantized(tensors | change, usual | config)
