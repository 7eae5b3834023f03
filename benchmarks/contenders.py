"""Each launcher's loop for an empty kernel of some float32 arrays and an int.

Each is used in its fastest documented way: compiled and configured once, outside the loop.
"""

import functools
import importlib.util
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import cuda.core
import cupy
import jax.numpy
import numpy as np
import torch
import tvm_ffi.cpp

import kernlet as kl
from benchmarks.native import LENGTH, SETS, listed, source
from benchmarks.timing import BATCH, Loop, python_loop

np.row_stack = np.vstack  # numba-cuda 0.30 needs it, and NumPy 2.5 dropped it.
import numba.cuda  # noqa: E402

COUNTS = (1, 3, 26)


class InterfaceOnly:
    """Has nothing but a ready __cuda_array_interface__, so the time is all kernlet's."""

    def __init__(self) -> None:
        self.array = cupy.ones(LENGTH, "float32")
        self.__cuda_array_interface__ = self.array.__cuda_array_interface__


MAKERS: dict[str, Callable[[], Any]] = {
    "torch": lambda: torch.rand(LENGTH, device="cuda"),
    "CuPy": lambda: cupy.ones(LENGTH, "float32"),
    "Numba": lambda: numba.cuda.to_device(np.ones(LENGTH, "float32")),
    "JAX": lambda: jax.numpy.array(np.ones(LENGTH, "float32")),
    "array interface only": InterfaceOnly,
}
_FOLDER = tempfile.TemporaryDirectory()


@functools.cache
def calls(library: str, count: int) -> Sequence[tuple[Any, ...]]:
    """A batch of arguments, in which the arrays rotate and the number changes."""
    sets = [[MAKERS[library]() for _ in range(count)] for _ in range(SETS)]
    return [(*sets[i % SETS], 1001 + 2 * i) for i in range(BATCH)]


def python_module(name: str, text: str) -> ModuleType:
    """Triton and Numba read a kernel's source from its file."""
    path = Path(_FOLDER.name) / f"{name}.py"
    path.write_text(text)
    spec = importlib.util.spec_from_file_location(name, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def kernlet_launcher(library: str, count: int) -> Loop:
    launch = kl.Kernel(source(count), f"k{count}").configure(1, 32)
    return python_loop(f"launch({listed(count)})", calls(library, count), launch=launch)


def kernlet_autotuned(library: str, count: int) -> Loop:
    kernel = kl.Kernel(source(count), f"k{count}")
    launch = kl.autotune(block=[32, 64])(lambda *_, block: kernel[1, block])
    return python_loop(f"launch({listed(count)})", calls(library, count), launch=launch)


def kernlet_subscript(library: str, count: int) -> Loop:
    names = {"kernel": kl.Kernel(source(count), f"k{count}"), "grid": 1, "block": 32}
    return python_loop(f"kernel[grid, block]({listed(count)})", calls(library, count), **names)


@functools.cache
def _tvm_ffi_module() -> Any:
    text = "#include <tvm/ffi/extra/c_env_api.h>\n"
    for count in COUNTS:
        text += f"""{source(count)}
        void run{count}({listed(count, "tvm::ffi::TensorView a{}", "int a{}")}) {{
          int device = a0.device().device_id;
          auto stream = static_cast<cudaStream_t>(TVMFFIEnvGetStream(kDLCUDA, device));
          k{count}<<<1, 32, 0, stream>>>({listed(count, "static_cast<float*>(a{}.data_ptr())")});
        }}\n"""
    functions = [f"run{count}" for count in COUNTS]
    return tvm_ffi.cpp.load_inline(name="empty_kernels", cuda_sources=text, functions=functions)


def tvm(library: str, count: int) -> Loop:
    launch = getattr(_tvm_ffi_module(), f"run{count}")
    return python_loop(f"launch({listed(count)})", calls(library, count), launch=launch)


def raw_kernel(library: str, count: int) -> Loop:
    kernel = cupy.RawKernel(source(count), f"k{count}")
    arguments = listed(count, "a{}.data_ptr()" if library == "torch" else "a{}")
    return python_loop(f"kernel((1,), (32,), ({arguments}))", calls(library, count), kernel=kernel)


def cuda_core(library: str, count: int) -> Loop:
    device = cuda.core.Device()
    device.set_current()
    options = cuda.core.ProgramOptions(arch=f"sm_{device.arch}")
    program = cuda.core.Program(source(count), code_type="c++", options=options)
    arguments = listed(count, "a{}.data_ptr()" if library == "torch" else "a{}.data.ptr")
    return python_loop(
        f"launch(stream, config, kernel, {arguments})",
        calls(library, count),
        launch=cuda.core.launch,
        stream=device.default_stream,
        config=cuda.core.LaunchConfig(grid=1, block=32),
        kernel=program.compile("cubin").get_kernel(f"k{count}"),
    )


def triton(library: str, count: int) -> Loop | None:
    if library != "torch":
        return None
    text = f"import triton\n@triton.jit\ndef k({listed(count)}):\n    pass\n"
    launch = python_module(f"triton_{count}", text).k[(1,)]
    return python_loop(f"launch({listed(count)})", calls(library, count), launch=launch)


def torch_compile_kernel(library: str, count: int) -> Loop | None:
    if library != "torch":
        return None
    kernel = torch.cuda._compile_kernel(source(count), f"k{count}")
    statement = f"kernel((1, 1, 1), (32, 1, 1), [{listed(count)}])"
    return python_loop(statement, calls(library, count), kernel=kernel)


def numba_kernel(count: int) -> Any:
    numba.cuda.config.CUDA_LOW_OCCUPANCY_WARNINGS = False
    return numba.cuda.jit(python_module(f"numba_{count}", f"def k({listed(count)}):\n    pass\n").k)


def numba_cuda(library: str, count: int) -> Loop:
    launch = numba_kernel(count)[1, 32]
    return python_loop(f"launch({listed(count)})", calls(library, count), launch=launch)


PEERS: dict[str, Callable[[str, int], Loop | None]] = {
    "tvm-ffi": tvm,
    "CuPy RawKernel": raw_kernel,
    "cuda.core": cuda_core,
    "Triton": triton,
    "torch.cuda._compile_kernel": torch_compile_kernel,
    "numba-cuda": numba_cuda,
}
