"""GEMMs with your own epilogue fused in."""

import sys

from kernlet._core import Plan
from kernlet.gemm import _functions
from kernlet.gemm._chain import Chain, chain
from kernlet.gemm._functions import Fused, fused, matmul, nvfp4_matmul, quantize_nvfp4
from kernlet.gemm._quantize import load_quantized, quantize
from kernlet.gemm._structure import amax, amin, column, interleave, logsumexp, pairs, row, sum
from kernlet.gemm._values import (
    Value,
    abs,
    cast,
    clamp,
    cos,
    erf,
    exp,
    exp2,
    floor,
    gelu,
    log,
    log1p,
    maximum,
    minimum,
    relu,
    round,
    rsqrt,
    sigmoid,
    silu,
    sin,
    softplus,
    sqrt,
    tanh,
    where,
)
from kernlet.gemm._wrappers import Grouped, Quantized

# A stored pickle may refer to `fused` or `quantize_nvfp4` by this name of their module.
sys.modules[f"{__name__}._products"] = _functions

__all__ = [
    "Chain",
    "Fused",
    "Grouped",
    "Plan",
    "Quantized",
    "Value",
    "abs",
    "amax",
    "amin",
    "cast",
    "chain",
    "clamp",
    "column",
    "cos",
    "erf",
    "exp",
    "exp2",
    "floor",
    "fused",
    "gelu",
    "interleave",
    "load_quantized",
    "log",
    "log1p",
    "logsumexp",
    "matmul",
    "maximum",
    "minimum",
    "nvfp4_matmul",
    "pairs",
    "quantize",
    "quantize_nvfp4",
    "relu",
    "round",
    "row",
    "rsqrt",
    "sigmoid",
    "silu",
    "sin",
    "softplus",
    "sqrt",
    "sum",
    "tanh",
    "where",
]
