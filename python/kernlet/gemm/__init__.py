"""GEMMs with your own epilogue fused in."""

import sys

from kernlet._core import Plan
from kernlet.gemm import _functions
from kernlet.gemm._functions import Fused, fused, matmul, nvfp4_matmul, quantize_nvfp4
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

# A stored pickle may refer to `fused` or `quantize_nvfp4` by this name of their module.
sys.modules[f"{__name__}._products"] = _functions

__all__ = [
    "Fused",
    "Plan",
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
