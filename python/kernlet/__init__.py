"""Compile CUDA C++ at run time and launch it on any library's arrays, fully checked."""

from kernlet._core import (
    CompiledKernel,
    DeviceArray,
    Kernel,
    Launcher,
    Pointer,
    __version__,
    cdiv,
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
    Error,
    SetupError,
)

__all__ = [
    "ArgumentOverflowError",
    "ArgumentTypeError",
    "ArgumentValueError",
    "CompileError",
    "CompiledKernel",
    "CudaError",
    "DeviceArray",
    "Error",
    "Kernel",
    "Launcher",
    "Pointer",
    "SetupError",
    "__version__",
    "cdiv",
    "empty",
    "gpu_count",
    "synchronize",
    "to_device",
]
