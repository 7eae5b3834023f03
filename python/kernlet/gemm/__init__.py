"""Matrix products with your own epilogue fused in."""

from kernlet.gemm._products import Fused, fused, matmul, nvfp4_matmul, quantize_nvfp4
from kernlet.gemm._values import (
    Value,
    abs,
    clamp,
    exp,
    gelu,
    log,
    maximum,
    minimum,
    relu,
    rsqrt,
    sigmoid,
    silu,
    sqrt,
    tanh,
    where,
)

__all__ = [
    "Fused",
    "Value",
    "abs",
    "clamp",
    "exp",
    "fused",
    "gelu",
    "log",
    "matmul",
    "maximum",
    "minimum",
    "nvfp4_matmul",
    "quantize_nvfp4",
    "relu",
    "rsqrt",
    "sigmoid",
    "silu",
    "sqrt",
    "tanh",
    "where",
]
