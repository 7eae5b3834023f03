"""Writes the layers in this folder, each packed by its format's own package from seeded weights.

    python tests/checkpoints/make.py

A file has a layer's tensors, the weight that the package reads back as "expected", and the config
as metadata. These packages need other versions of torch than the tests do, so the tests read the
files. They were made with gptqmodel 7.7.0, autoawq 0.2.9 and nvidia-modelopt 0.49.0.
"""

import json
from pathlib import Path

import torch
from awq.modules.linear.gemm import WQLinear_GEMM
from awq.utils.packing_utils import dequantize_gemm
from gptqmodel import QuantizeConfig
from gptqmodel.nn_modules.qlinear.torch import TorchLinear
from gptqmodel.utils.model import convert_gptq_v2_to_v1_format_module
from modelopt.torch.export.convert_hf_config import convert_hf_quant_config_format
from modelopt.torch.quantization.qtensor.nvfp4_tensor import NVFP4QTensor
from safetensors.torch import save_file
from transformers import AwqConfig

N, K = 32, 160


def save(name, tensors, expected, config):
    tensors = {key: x.contiguous() for key, x in {**tensors, "expected": expected}.items()}
    path = Path(__file__).parent / f"{name}.safetensors"
    save_file(tensors, path, {"config": json.dumps(config, default=str)})


def random_layer(group_of_column, is_symmetric):
    """A layer whose weights lie on a grid, with its (N, groups) scales and zero points."""
    shape = N, int(group_of_column.max()) + 1
    scales = (0.01 + 0.1 * torch.rand(shape)).half()
    zero_points = torch.full(shape, 8) if is_symmetric else torch.randint(16, shape)
    layer = torch.nn.Linear(K, N, bias=False)
    codes = torch.randint(16, (N, K)) - zero_points[:, group_of_column]
    layer.weight.data = codes * scales[:, group_of_column]
    return layer, scales, zero_points


def gptq(name, format, group, sym, desc_act):
    columns = torch.randperm(K) if desc_act else torch.arange(K)
    indices = (columns // (group if group > 0 else K)).int()
    layer, scales, zero_points = random_layer(indices, sym)
    config = QuantizeConfig(
        bits=4, group_size=group, sym=sym, desc_act=desc_act, format=format, offload_to_disk=False
    )
    packed = TorchLinear(4, group, sym, desc_act, K, N)
    packed.pack_original(layer, scales, zero_points.float(), indices)
    expected = packed.dequantize_weight().T
    assert torch.equal(expected, layer.weight.data)
    if format == "gptq":
        convert_gptq_v2_to_v1_format_module(packed, config)
    # As a model's save() adds it.
    config.meta_set_versionable("quantizer", ["gptqmodel:7.7.0"])
    names = "qweight", "qzeros", "scales", "g_idx"
    save(name, {name: getattr(packed, name) for name in names}, expected, config.to_dict())


def awq():
    layer, scales, zero_points = random_layer(torch.arange(K) // 32, False)
    packed = WQLinear_GEMM.from_linear(layer, 4, 32, scales=scales.T, zeros=zero_points.T)
    expected = dequantize_gemm(packed.qweight, packed.qzeros, packed.scales, 4, 32).T
    assert torch.equal(expected, layer.weight.data)
    save("awq", packed.state_dict(), expected, AwqConfig(group_size=32).to_dict())


def modelopt():
    weight = torch.randn(N, K) * torch.linspace(0.1, 2, K)
    packed, scale, factor = NVFP4QTensor.quantize(weight, 16)
    expected = packed.dequantize(scale=scale, double_scale=factor, block_sizes={-1: 16})
    tensors = {"weight": packed._quantized_data, "weight_scale": scale, "weight_scale_2": factor}
    config = {"quantization": {"quant_algo": "NVFP4", "group_size": 16, "exclude_modules": []}}
    save("modelopt", tensors, expected, convert_hf_quant_config_format(config))


if __name__ == "__main__":
    torch.manual_seed(0)
    gptq("gptq_v1", "gptq", 128, sym=True, desc_act=False)
    gptq("gptq_v1_zero_points", "gptq", 32, sym=False, desc_act=True)
    gptq("gptq_v2", "gptq_v2", 64, sym=False, desc_act=True)
    gptq("gptq_v2_whole_rows", "gptq_v2", -1, sym=False, desc_act=False)
    awq()
    modelopt()
