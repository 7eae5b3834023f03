"""Check the driver, GPUs, compilers, headers and cache, and say how to fix what is missing."""

import argparse
import os
import platform
import textwrap
from collections.abc import Callable

import numpy as np

import kernlet as kl
from kernlet import _core
from kernlet._cli.cache import summary


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The status is 0 if a kernel can be compiled and run here, on a GPU or the CPU."


def check(name: str, look: Callable[[], str], optional: bool = False) -> bool:
    try:
        text, found = look(), True
    except kl.Error as error:
        text, found = str(error), False
    head = f"{'ok' if found else 'absent' if optional else 'FAILED':<7}{name:<9}"
    print(head + textwrap.indent(text, " " * len(head)).lstrip(), flush=True)
    return found


def gpus() -> str:
    lines = (f"{i}: {', '.join(_core._gpu(i))}" for i in range(kl.gpu_count()))
    return "\n".join(lines)


def release() -> str:
    return f"{_core._toolchain()[0]} is in use, since {_core._toolchain_reason()}"


def cache() -> str:
    text = summary(kl.cache.entries())
    folder = next(p for p in (kl.cache.folder(), *kl.cache.folder().parents) if os.path.exists(p))
    if kl.cache.size_limit() and not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise kl.SetupError(
            f"{text}\nIt cannot be written to, so new kernels are compiled in every process. "
            "Set KERNLET_CACHE_DIR to a folder that can."
        )
    return text


def trial(device: int | str) -> str:
    """Compiles a kernel afresh, leaving nothing in the cache, and runs it."""
    source = "__global__ void answer(int* x) { *x = 42; }"
    zero = np.zeros(1, np.int32)
    x = zero if device == "cpu" else kl.to_device(zero, device=device)
    kl.Kernel(source, "answer")[1, 1](x)
    (value,) = x.to_numpy() if isinstance(x, kl.DeviceArray) else x
    if value != 42:
        raise kl.Error(f"A trial kernel wrote {value}, not 42. Please report this.")
    return "a trial kernel compiled and ran"


def run(arguments: argparse.Namespace) -> int:
    print(f"kernlet {kl.__version__}, Python {platform.python_version()}, {platform.machine()}")
    has_gpu = check("driver", lambda: f"for CUDA {_core._driver_version()}") and check("GPUs", gpus)
    has_nvrtc = check("NVRTC", lambda: "{} at {}".format(*_core._toolchain()))
    if has_nvrtc:
        check("CUDA", release)
        check("headers", lambda: "\n".join(_core._toolchain()[2]))
    has_gxx = check("g++", _core._host_compiler)
    check("nvcc", _core._nvcc, optional=True)
    check("CUTLASS", _core._cutlass, optional=True)
    check("cache", cache)
    os.environ["KERNLET_CACHE_SIZE"] = "0"
    on_gpu = has_gpu and has_nvrtc and check("on GPU 0", lambda: trial(0))
    on_cpu = has_gxx and check("on CPU", lambda: trial("cpu"))
    return 0 if on_gpu or on_cpu else 1
