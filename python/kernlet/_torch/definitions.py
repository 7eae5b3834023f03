"""Defines operators so that torch.compile never takes one definition of a name for another.

torch's caches, in memory and on disk, know an operator by its name alone. They hold the shapes and
dtypes that it gave, and its backward pass. So a digest of the definitions goes into their keys.
"""

import hashlib
import sys
import types
from collections.abc import Callable, Iterable
from typing import Any

import torch

from kernlet._captures import CONTAINERS, codes_in, reachable
from kernlet._errors import ArgumentValueError

_MARK = "|kernlet:"
# For each name, what every one of its definitions in this process has added.
_descriptions: dict[str, list[str]] = {}
# By an operator's name and a layer of the dispatcher, the kernels that override() has put there.
_overrides: dict[tuple[str, str], Any] = {}


def define(
    name: str,
    function: Callable[..., Any],
    fake: Callable[..., Any],
    schema: str,
    mutated: Iterable[str],
    decided_by: object,
) -> Any:
    """`decided_by` is the value or the user's function that decides what `fake` gives."""
    parts = name.split("::") if isinstance(name, str) else []
    if len(parts) != 2 or not all(part.isidentifier() for part in parts):
        raise ArgumentValueError(f'An operator\'s name is like "my_library::scale", got {name!r}.')
    if name in _descriptions and "torch._dynamo" in sys.modules:
        torch.compiler.reset()  # Code that is compiled already calls the operator by its name.
    for layer in ("Autograd", "Autocast"):
        _drop_override(name, layer)
    operator = torch.library.custom_op(name, function, mutates_args=mutated, schema=schema)

    def tagging_fake(*args: object) -> Any:
        _tag_caches()  # The program may have set its own tag since.
        return fake(*args)

    register_autograd = operator.register_autograd

    def tagging_register_autograd(backward: Any, /, *, setup_context: Any = None) -> None:
        register_autograd(backward, setup_context=setup_context)
        _add_description(name, backward, setup_context)

    operator.register_fake(tagging_fake)
    operator.register_autograd = tagging_register_autograd
    _add_description(name, schema, decided_by)
    return operator


def override(operator: Any, name: str, layer: str, kernel: Callable[..., Any]) -> None:
    """Gives the operator a kernel for "Autograd" or "Autocast", until the user registers one."""
    namespace, _, own_name = name.partition("::")
    library = _overrides[name, layer] = torch.library.Library(namespace, "FRAGMENT")
    for device in ("CPU", "CUDA"):
        library.impl(own_name, kernel, layer + device)
    method = f"register_{layer.lower()}"
    register = getattr(operator, method)

    def replacing(*args: Any, **keywords: Any) -> Any:
        _drop_override(name, layer)
        operator._opoverload._dispatch_cache.clear()  # It would still name the dropped kernel.
        return register(*args, **keywords)

    setattr(operator, method, replacing)


def _drop_override(name: str, layer: str) -> None:
    if library := _overrides.pop((name, layer), None):
        library._destroy()


def _add_description(name: str, *values: object) -> None:
    parts = [_describe(x) for x in reachable(values, _is_library_code)]
    _descriptions.setdefault(name, []).append(_digest(parts))
    _tag_caches()


def _is_library_code(value: object) -> bool:
    """Its insides differ from one process to the next, and decide nothing here."""
    module = value.__module__ if isinstance(value, types.FunctionType) else type(value).__module__
    return str(module).startswith(("torch._library", "torch._ops", "kernlet"))


def _describe(value: Any) -> str:
    if isinstance(value, types.FunctionType):
        codes = codes_in(value.__code__)
        return repr([(c.co_code, c.co_names, _constants(c)) for c in codes])
    if isinstance(value, (type, types.ModuleType, torch.dtype, torch.device, int, float, str)):
        return repr(value)
    if isinstance(value, torch.Tensor):
        return repr((value.shape, value.stride(), value.dtype))
    # What these hold is described in its turn.
    if isinstance(value, CONTAINERS) or type(value).__dictoffset__:
        return type(value).__name__
    return repr(value)


def _constants(code: types.CodeType) -> list[object]:
    return [x for x in code.co_consts if not isinstance(x, types.CodeType)]


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def _tag_caches() -> None:
    from torch.compiler import config

    digest = _digest(sorted(_descriptions.items()))
    config.cache_key_tag = config.cache_key_tag.partition(_MARK)[0] + _MARK + digest


def schema_of(parameters: Iterable[str], returns: str) -> str:
    return f"({', '.join(parameters)}) -> {returns}"
