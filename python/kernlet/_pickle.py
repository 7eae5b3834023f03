"""Stored pickles name these functions, so their names and parameters never change."""

import contextlib
import pickle
import zlib
from collections.abc import Iterator
from inspect import Parameter, Signature
from typing import Any
from weakref import WeakValueDictionary

from kernlet import _core
from kernlet._errors import ArgumentValueError, Error
from kernlet.gemm import Fused, Value
from kernlet.gemm._values import apply

# The modules that are being pickled, by their identity in the core.
modules: WeakValueDictionary[int, _core.Module] = WeakValueDictionary()


@contextlib.contextmanager
def _refusing_damage(noun: str, version: int = 1) -> Iterator[None]:
    try:
        if version > 1:
            raise ArgumentValueError(
                f"This {noun} was saved in format {version}, and this kernlet reads up to 1. "
                "Upgrade kernlet."
            )
        yield
    except Error:
        raise
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
        raise ArgumentValueError(f"This pickled {noun} is damaged. Save it again.") from error


def load_checksummed(version: int, checksum: int, saved: bytes) -> Any:
    with _refusing_damage("value", version):
        if zlib.crc32(saved) != checksum:
            raise ValueError("The checksum differs.")
        return pickle.loads(saved)


def load_kernel(saved: bytes) -> _core.Kernel:
    with _refusing_damage("kernel"):
        return _core._load_kernel(saved)


def load_module(saved: bytes) -> _core.Module:
    with _refusing_damage("module"):
        return _core._load_module(saved)


def same(module: _core.Module) -> _core.Module:
    return module


def kernel_of(module: _core.Module, name: str) -> _core.Kernel:
    with _refusing_damage("kernel"):
        return module[name]


def load_launcher(version: int, kernel: _core.Kernel, keywords: dict[str, Any]) -> _core.Launcher:
    with _refusing_damage("launcher", version):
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
        # Dicts, in which a negative index is an error.
        values: dict[int, object] = {}
        by_position = dict(enumerate(inputs))
        for step, (operation, indices, number) in enumerate(steps):
            if operation in ("input", "constant"):
                values[step] = by_position[number] if operation == "input" else number
            else:
                values[step] = apply(operation, *(values[index] for index in indices))
        return values[len(steps) - 1]

    with _refusing_damage("epilogue", version):
        if not set(defaults) <= set(names):
            raise ValueError("A default has no parameter.")
        kind = Parameter.POSITIONAL_OR_KEYWORD
        parameters = [Parameter(n, kind, default=defaults.get(n, Parameter.empty)) for n in names]
        replay.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        replay.__name__ = replay.__qualname__ = name
        loaded = Fused(replay, weights)
        loaded._traced(len(names) + 1)
        return loaded


class Checksummed:
    """Unpickles as its value, unless a byte of that has changed."""

    def __init__(self, value: object) -> None:
        self._saved = pickle.dumps(value, 4)

    def __reduce__(self) -> tuple[object, ...]:
        return load_checksummed, (1, zlib.crc32(self._saved), self._saved)
