"""Runs a sequence's function on placeholders."""

import contextlib
import functools
import inspect
import operator
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from kernlet._errors import ArgumentTypeError, ArgumentValueError
from kernlet._sequence.placeholder import Origin, Path, Placeholder, new_placeholder

# From a call's arguments, what the function would have returned.
Result = Callable[[Any], object]


class Call(NamedTuple):
    name: str
    function: Callable[..., object]
    signature: inspect.Signature
    static: tuple[str, ...]


def trace(call: Call, values: tuple[object, ...], leaves: list[Any]) -> Result | None:
    """`leaves` has the core's placeholder, or its reason to refuse, for each leaf of `values`."""
    remaining, arguments = iter(leaves), {}
    for index, (name, value) in enumerate(zip(call.signature.parameters, values, strict=True)):
        if name in call.static:
            next(remaining)
            arguments[name] = value
        else:
            arguments[name] = _replace(value, Origin(call.name, name, (index,)), remaining)
    bound = call.signature.bind_partial()
    bound.arguments.update(arguments)
    with _no_torch_operations(call.name):
        result = call.function(*bound.args, **bound.kwargs)
    return None if result is None else _result_of(call.name, result)


def _replace(value: Any, origin: Origin, leaves: Iterator[Any]) -> object:
    if type(value) in (tuple, list):
        return type(value)(
            _replace(item, origin._replace(path=(*origin.path, i)), leaves)
            for i, item in enumerate(value)
        )
    leaf = next(leaves)
    if isinstance(leaf, tuple):
        is_type_error, got, remedy = leaf
        remedy = remedy or (
            "A sequence takes what kernels take, and lists and tuples of it. "
            f'For anything else, declare it with static="{origin.parameter}".'
        )
        error = ArgumentTypeError if is_type_error else ArgumentValueError
        raise error(f"{origin}: got {got}.\n{remedy}")
    return None if value is None else new_placeholder(leaf, origin, value)


def _result_of(name: str, result: Any) -> Result:
    if result is None:
        return lambda values: None
    if type(result) in (tuple, list):
        kind, parts = type(result), [_result_of(name, item) for item in result]
        return lambda values: kind(part(values) for part in parts)
    if isinstance(result, Placeholder) and result._is_whole:
        path: Path = result._origin.path
        return lambda values: functools.reduce(operator.getitem, path, values)
    raise ArgumentTypeError(
        f"{name} returns a {type(result).__name__} that is not one of its arguments, and a replay "
        "cannot make that again. Write results into arguments, and return those or nothing."
    )


def _no_torch_operations(name: str) -> contextlib.AbstractContextManager[object]:
    if "torch" not in sys.modules:
        return contextlib.nullcontext()
    from kernlet._sequence.torch_guard import Guard

    guard: contextlib.AbstractContextManager[object] = Guard(name)
    return guard
