"""The C++ loops of native_loops.cpp, for an empty kernel of some float32 arrays and an int."""

import ctypes
import functools

import torch

from benchmarks.report import ROOT
from benchmarks.timing import Loop

SETS, LENGTH = 8, 1024


def listed(count: int, array: str = "a{}", number: str = "a{}") -> str:
    return ", ".join([*(array.format(i) for i in range(count)), number.format(count)])


def source(count: int) -> str:
    return f'extern "C" __global__ void k{count}({listed(count, "float* a{}", "int a{}")}) {{}}'


@functools.cache
def arrays(count: int) -> list[torch.Tensor]:
    return [torch.rand(LENGTH, device="cuda") for _ in range(SETS * count)]


def loops(count: int) -> tuple[Loop, Loop]:
    """The floor and the checked C++ call."""
    library = ctypes.CDLL(str(ROOT / "build/offline/benchmarks/libnative_loops.so"))
    library.new_case.restype = ctypes.c_void_p
    library.time_driver.restype = library.time_checked.restype = ctypes.c_double
    addresses = [x.data_ptr() for x in arrays(count)]
    case = library.new_case(
        source(count).encode(),
        f"k{count}".encode(),
        ctypes.c_size_t(count),
        ctypes.c_size_t(SETS),
        (ctypes.c_void_p * len(addresses))(*addresses),
        ctypes.c_int64(LENGTH),
    )
    return (
        functools.partial(library.time_driver, ctypes.c_void_p(case)),
        functools.partial(library.time_checked, ctypes.c_void_p(case)),
    )
