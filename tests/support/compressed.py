"""Quantises models with the compressed-tensors package, by rounding to nearest."""

import json

import compressed_tensors.quantization as ct
import torch
from compressed_tensors import ModelCompressor
from compressed_tensors.quantization.utils import calculate_qparams, generate_gparam
from safetensors.torch import save_file


def _extremes(w, arguments):
    """The least and the greatest item under each scale."""
    rows, columns = {
        "tensor": w.shape,
        "channel": (1, w.shape[1]),
        "block": arguments.block_structure,
    }.get(arguments.strategy, (1, arguments.group_size))
    largest = [torch.max_pool2d(x[None], (rows, columns), ceil_mode=True)[0] for x in (-w, w)]
    return -largest[0], largest[1]


def _calibrate(layer):
    w, arguments, found = layer.weight.data, layer.quantization_scheme.weights, {}
    if hasattr(layer, "weight_global_scale"):
        found["weight_global_scale"] = generate_gparam(w.min(), w.max())
    found["weight_scale"], found["weight_zero_point"] = calculate_qparams(
        *_extremes(w, arguments), arguments, global_scale=found.get("weight_global_scale")
    )
    for name, value in found.items():
        if hasattr(layer, name):
            getattr(layer, name).data.copy_(value.view(getattr(layer, name).shape))


def compress(model, scheme, folder, ignore=()):
    """Saves the model, and gives its config. The model keeps the weights that the package reads
    back. `scheme` is a preset's name, or the arguments for the weights.
    """
    if isinstance(scheme, str):
        groups = {scheme: ["Linear"]}
    else:
        weights = ct.QuantizationArgs(**scheme)
        groups = {"group_0": ct.QuantizationScheme(targets=["Linear"], weights=weights)}
    ct.apply_quantization_config(model, ct.QuantizationConfig(config_groups=groups, ignore=ignore))
    for layer in model.modules():
        if hasattr(layer, "quantization_scheme"):
            _calibrate(layer)

    compressor = ModelCompressor.from_pretrained_model(model)
    compressor.compress_model(model)
    compressor.update_config(folder)
    tensors = {
        name: x.contiguous() for name, x in model.state_dict().items() if name != "lm_head.weight"
    }
    save_file(tensors, folder / "model.safetensors")
    compressor.decompress_model(model)
    for layer in model.modules():
        layer.quantization_enabled = False
    return json.loads((folder / "config.json").read_text())["quantization_config"]
