"""Stored pickles name these functions, so their names and parameters never change."""

from inspect import Parameter, Signature
from typing import Any
from weakref import WeakValueDictionary

from kernlet import _core
from kernlet._errors import ArgumentValueError
from kernlet.gemm import Fused, Value
from kernlet.gemm._values import apply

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
    require_known("launcher", version)
    return kernel.configure(**keywords)


def load_fused(
    version: int,
    name: str,
    names: list[str],
    defaults: dict[str, Any],
    steps: list[Any],
    weights: int = 1,
) -> Fused:
    def replay(*inputs: Value) -> object:
        values: list[object] = []
        for operation, indices, number in steps:
            if operation in ("input", "constant"):
                values.append(inputs[int(number)] if operation == "input" else number)
            else:
                values.append(apply(operation, *(values[index] for index in indices)))
        return values[-1]

    require_known("epilogue", version)
    kind = Parameter.POSITIONAL_OR_KEYWORD
    parameters = [Parameter(n, kind, default=defaults.get(n, Parameter.empty)) for n in names]
    replay.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    replay.__name__ = replay.__qualname__ = name
    return Fused(replay, weights)


def require_known(noun: str, version: int) -> None:
    if version > 1:
        raise ArgumentValueError(
            f"This {noun} was saved in format {version}, and this kernlet reads up to 1. "
            "Upgrade kernlet."
        )
