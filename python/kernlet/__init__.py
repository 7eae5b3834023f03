"""Compile CUDA C++ at run time and launch it on any library's arrays, fully checked."""

from kernlet import cache, gemm
from kernlet._checking import checking
from kernlet._core import (
    BFloat16,
    Boolean,
    CompiledKernel,
    DeviceArray,
    Float8E4M3FN,
    Float8E5M2,
    Float16,
    Float32,
    Float64,
    Int8,
    Int16,
    Int32,
    Int64,
    Kernel,
    Launcher,
    Module,
    Pointer,
    Scalar,
    TensorMap,
    Uint8,
    Uint16,
    Uint32,
    Uint64,
    __version__,
    auto,
    empty,
    gpu_count,
    synchronize,
    to_device,
)
from kernlet._errors import (
    ArgumentOverflowError,
    ArgumentTypeError,
    ArgumentValueError,
    CompileError,
    CudaError,
    DivisionByZeroError,
    Error,
    KernelError,
    SetupError,
)
from kernlet._sequence import Sequence, sequence
from kernlet._sizes import cdiv
from kernlet._tuning import Autotuned, autotune, benchmark

__all__ = [
    "ArgumentOverflowError",
    "ArgumentTypeError",
    "ArgumentValueError",
    "Autotuned",
    "BFloat16",
    "Boolean",
    "CompileError",
    "CompiledKernel",
    "CudaError",
    "DeviceArray",
    "DivisionByZeroError",
    "Error",
    "Float8E4M3FN",
    "Float8E5M2",
    "Float16",
    "Float32",
    "Float64",
    "Int8",
    "Int16",
    "Int32",
    "Int64",
    "Kernel",
    "KernelError",
    "Launcher",
    "Module",
    "Pointer",
    "Scalar",
    "Sequence",
    "SetupError",
    "TensorMap",
    "Uint8",
    "Uint16",
    "Uint32",
    "Uint64",
    "__version__",
    "auto",
    "autotune",
    "benchmark",
    "cache",
    "cdiv",
    "checking",
    "empty",
    "gemm",
    "gpu_count",
    "sequence",
    "synchronize",
    "to_device",
]


def __getattr__(name: str) -> object:
    """kernlet.torch and kernlet.jax import their frameworks, so they are loaded at first use."""
    if name not in ("torch", "jax"):
        raise AttributeError(f"module 'kernlet' has no attribute '{name}'")
    import importlib

    return importlib.import_module(f"kernlet.{name}")
