"""Stored pickles name these functions, so their names and parameters never change."""

from typing import Any
from weakref import WeakValueDictionary

from kernlet import _core
from kernlet._errors import ArgumentValueError

# The modules that are being pickled, by their identity in the core.
modules: WeakValueDictionary[int, _core.Module] = WeakValueDictionary()


def load_kernel(saved: bytes) -> _core.Kernel:
    return _core._load_kernel(saved)


def load_module(saved: bytes) -> _core.Module:
    return _core._load_module(saved)


def same(module: _core.Module) -> _core.Module:
    return module


def kernel_of(module: _core.Module, name: str) -> _core.Kernel:
    return module[name]


def load_launcher(version: int, kernel: _core.Kernel, keywords: dict[str, Any]) -> _core.Launcher:
    if version > 1:
        raise ArgumentValueError(
            f"This launcher was saved in format {version}, and this kernlet reads up to 1. "
            "Upgrade kernlet."
        )
    return kernel.configure(**keywords)
