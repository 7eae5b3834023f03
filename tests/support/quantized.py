"""The 8-bit formats, in NumPy."""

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


def random_quantized(random, shape, format, size=1.0, order="C"):
    """Its items are about `size`, and its scales differ by up to four times."""
    dtype = FORMATS[format][0]
    values = (30 * random.standard_normal(shape)).clip(-127, 127).astype(dtype)
    scales = random.uniform(0.5, 2, scales_shape(shape, format)) * size / 30
    layout = {"order": order, "values": values, "allocate": np.zeros}
    return gemm.Quantized(
        matrix(shape, dtype, **layout), matrix(scales.shape, "float32", values=scales), format
    )
