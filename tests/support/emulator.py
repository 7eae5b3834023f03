"""Runs a GEMM's GPU kernels in the emulator of tests/emulator, under the stand-in for the driver.

The planner sees the GPU that STAND_IN_GPCS describes when kernlet first asks.
"""

import ctypes
import functools
import tempfile
from pathlib import Path

import numpy as np
import torch

from kernlet import _core
from support import BUILD, ROOT, run
from support.arrays import GpuTensor
from support.driver import Driver
from support.gemm import map_arrays, memory_of

LIBRARY = BUILD / "tests/libemulator.so"
REPLACED = [
    *(f"kernlet/ptx/{path.name}" for path in ROOT.glob("device/kernlet/ptx/*")),
    *("cuda_bf16.h", "cuda_fp16.h", "cuda_fp8.h"),
]
OnLaunch = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_char_p, *[ctypes.c_void_p] * 2)


@functools.cache
def _build(source, name):
    with tempfile.TemporaryDirectory() as text:
        folder = Path(text)
        (folder / "kernlet/ptx").mkdir(parents=True)
        for header in set(REPLACED) - {"kernlet/ptx/descriptor.cuh"}:
            (folder / header).touch()
        (folder / "kernel.cpp").write_text(f"{source}\nEMULATOR_EXPORT({name})\n")
        flags = [
            "-std=c++20",
            "-Og",
            "-shared",
            "-fPIC",
            "-fno-gnu-unique",
            "-fno-strict-aliasing",
            "-w",
        ]
        includes = f"-I{folder}", f"-I{ROOT}/device", "-include", ROOT / "tests/emulator/prelude.h"
        files = (
            folder / "kernel.cpp",
            LIBRARY,
            f"-Wl,-rpath,{LIBRARY.parent}",
            "-o",
            folder / "kernel.so",
        )
        run("g++", *flags, "-Wl,-Bsymbolic", *includes, *files)
        return ctypes.CDLL(str(folder / "kernel.so"))


def _as_if_on_gpu(array):
    memory = memory_of(array)
    items = torch.from_numpy(memory.reshape(-1).view(np.uint8)).view(
        getattr(torch, array.dtype.name)
    )
    strides = [stride // array.itemsize for stride in array.strides]
    offset = (array.ctypes.data - memory.ctypes.data) // array.itemsize if array.size else 0
    return items.as_strided(array.shape, strides, offset).as_subclass(GpuTensor)


def emulate(product, inputs, options):
    """The arrays are the caller's own memory. It gives the names of the kernels that ran."""
    inputs = map_arrays(_as_if_on_gpu, tuple(inputs))
    options = {key: map_arrays(_as_if_on_gpu, x) for key, x in options.items()}
    kernels = _core._needed_kernels(*product._bind(inputs, {}), options)
    libraries = {kernel.symbol: _build(kernel.source, kernel.name) for kernel in kernels}
    emulator, outcomes = ctypes.CDLL(str(LIBRARY)), []
    emulator.emulator_run.restype = ctypes.c_char_p
    emulator.emulator_run.argtypes = [ctypes.c_void_p] * 3

    @OnLaunch
    def on_launch(_, symbol, config, parameters):
        entry = ctypes.c_char.in_dll(libraries[symbol.decode()], "emulator_entry")
        outcomes.append(
            (symbol.decode(), emulator.emulator_run(ctypes.addressof(entry), config, parameters))
        )

    driver = Driver()
    driver.set_emulator(on_launch)
    try:
        product(*inputs, **options)
    finally:
        driver.set_emulator(None)
    assert [error for _, error in outcomes if error] == []
    return [symbol for symbol, _ in outcomes]


def check(case):
    """Of a Case or a Layer. It gives the names of the kernels that ran."""
    symbols = []

    def run_case(_, *inputs, **options):
        if case.plan:
            example = map_arrays(_as_if_on_gpu, (inputs, options["out"]))
            case.plans(*example[0], **{**options, "out": example[1]}).force(0)
        symbols.extend(emulate(case.product, inputs, options))

    case.check(run_case)
    return symbols
