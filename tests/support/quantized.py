"""The 8-bit formats in NumPy, and random matrices of every format."""

import numpy as np

from kernlet import gemm
from support.gemm import E4M3, matrix

# The values' dtype, and a block's rows and columns. None is a whole row.
FORMATS = {
    "fp8-block": (E4M3, 128, 128),
    "fp8-group": (E4M3, 1, 128),
    "fp8-row": (E4M3, 1, None),
    "int8-row": ("int8", 1, None),
}

# GPTQ's layers: the group, the scales' dtype, and whether they have an activation order.
GPTQ = {
    "gptq": (16, "float16", False),
    "gptq-rows": (-1, "float32", False),
    "gptq-ordered": (64, "bfloat16", True),
}
PACKED = ("int4", "mxfp4", "nvfp4", *GPTQ)


def scales_shape(shape, format):
    _, rows, columns = FORMATS[format]
    return (*shape[:-2], -(-shape[-2] // rows), -(-shape[-1] // columns) if columns else 1)


def spread(scales, shape, format):
    """Each item's scale."""
    _, rows, columns = FORMATS[format]
    whole = scales.repeat(rows, -2).repeat(columns or shape[-1], -1)
    return whole[..., : shape[-2], : shape[-1]]


def exact(x):
    """An array or a Quantized, in float64."""
    if not isinstance(x, gemm.Quantized):
        return np.asarray(x).astype(float)
    if x.format in PACKED:  # The checkpoints' tests compare this with other packages.
        return x.dequantize("float32").astype(float)
    items = x.values.astype(float) * spread(x.scales.astype(float), x.values.shape, x.format)
    return items.swapaxes(-1, -2) if x._form[1] else items


def quantized(x, format):
    """The values and the scales that a float32 array must get."""
    dtype, rows, columns = FORMATS[format]
    *batch, down, across = scales_shape(x.shape, format)
    padded = np.zeros((*batch, down * rows, across * (columns or x.shape[-1])), np.float32)
    padded[..., : x.shape[-2], : x.shape[-1]] = np.abs(x)
    largest = padded.reshape(*batch, down, rows, across, -1).max((-3, -1))
    floor, top = np.float32(1e-4 if columns else 2.0**-100), 127 if dtype == "int8" else 448
    scales = np.maximum(largest, floor) / np.float32(top)
    values = x / spread(scales, x.shape, format)
    return (np.rint(values) if dtype == "int8" else values).astype(dtype), scales


def random_gptq(random, shape, group, dtype, is_ordered, size):
    *batch, n, k = shape
    indices = np.arange(k) // (group if group > 0 else k)
    groups = indices[-1] + 1
    indices = np.tile(indices, (*batch, 1))
    tensors = {
        "qweight": random.integers(-(2**31), 2**31, (*batch, -(-k // 8), n), np.int32),
        "qzeros": random.integers(-(2**31), 2**31, (*batch, groups, -(-n // 8)), np.int32),
        "scales": (random.uniform(0.5, 2, (*batch, groups, n)) * size / 8).astype(dtype),
        "g_idx": random.permuted(indices, axis=-1) if is_ordered else indices,
    }
    config = {"quant_method": "gptq", "format": "gptq_v2", "bits": 4, "group_size": group}
    return gemm.load_quantized(tensors, config)


def random_quantized(random, shape, format, size=1.0, order="C"):
    """Its items are about `size`, and its scales differ by up to four times."""
    if format in GPTQ:
        return random_gptq(random, shape, *GPTQ[format], size)
    if format in PACKED:
        sizes = random.uniform(0.5, 2, (*shape[:-2], 1, 1)) * size
        return gemm.quantize((sizes * random.standard_normal(shape)).astype("float32"), format)
    dtype = FORMATS[format][0]
    values = (30 * random.standard_normal(shape)).clip(-127, 127).astype(dtype)
    scales = random.uniform(0.5, 2, scales_shape(shape, format)) * size / 30
    layout = {"order": order, "values": values, "allocate": np.zeros}
    return gemm.Quantized(
        matrix(shape, dtype, **layout), matrix(scales.shape, "float32", values=scales), format
    )
