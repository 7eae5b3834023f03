"""Calls of the Ampere engine that are small enough for the emulator.

The GPU's tests force every plan of each.
"""

import functools

from support.gemm import E4M3, E5M2, Case
from support.hopper_layers import BLOCK_FP8, UNEVEN, WILD
from support.layer_cases import Decoding, Layer, PlainNvfp4

case, layer, decoding, plain_nvfp4 = (
    functools.partial(kind, engine="ampere") for kind in (Case, Layer, Decoding, PlainNvfp4)
)
SIZE = 350, 136, 208

# Each with the plan that the emulator runs.
LAYERS = [
    case((136, 264, 328), plan="^128 x 256 tiles$"),
    case((72, 136, 1032), "float16", "float32", "FCC", plan="^64 x 128.*slices"),
    case((20, 72, 100), "float32", "float32", tf32=True, plan="^32 x 64 tiles$"),
    case(
        (20, 72, 400), E4M3, "float32", b_dtype=E5M2, batches=((2,), (2,)), plan="^16 x 128 tiles$"
    ),
    layer(SIZE, UNEVEN, gather=True, weights=2, kind="paired", plan="^128 x 128"),
    layer((72, 136, 350), WILD, along_k=True, orders="FC", plan="^64 x 64"),
    layer(SIZE, WILD, gather=True, **BLOCK_FP8, kind="reducing", plan="^64 x 128"),
    layer((70, 136, 400), a="int8-row", b="int8-row", weights=2, plan="^32 x 128"),
    # One stage holds all of K.
    case((136, 264, 24), plan="^64 x 128 tiles$"),
    case((72, 136, 45), "float16", "float32", "FCC", plan="^64 x 64"),
    layer((70, 136, 80), **BLOCK_FP8, plan="^32 x 128"),
    decoding("gptq", "float16", plan="^64 x 256 tiles$"),
    plain_nvfp4((9, 272, 1056), plan="^16 x 128.*slices"),
    layer(SIZE, UNEVEN, gather=True, b="mxfp4", weights=2, plan="^16 x 256"),
]
