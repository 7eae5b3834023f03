"""Stored pickles name these functions, so their names and parameters never change."""

from typing import Any
from weakref import WeakValueDictionary

from kernlet import _core
from kernlet._damage import Checksummed as Checksummed
from kernlet._damage import load_checksummed as load_checksummed
from kernlet._damage import refusing_damage
from kernlet.gemm._functions import load_fused as load_fused

# The modules that are being pickled, by their identity in the core.
modules: WeakValueDictionary[int, _core.Module] = WeakValueDictionary()


def load_kernel(saved: bytes) -> _core.Kernel:
    with refusing_damage("kernel"):
        return _core._load_kernel(saved)


def load_module(saved: bytes) -> _core.Module:
    with refusing_damage("module"):
        return _core._load_module(saved)


def same(module: _core.Module) -> _core.Module:
    return module


def kernel_of(module: _core.Module, name: str) -> _core.Kernel:
    with refusing_damage("kernel"):
        return module[name]


def load_launcher(version: int, kernel: _core.Kernel, keywords: dict[str, Any]) -> _core.Launcher:
    with refusing_damage("launcher", version):
        return kernel.configure(**keywords)
