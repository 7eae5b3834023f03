"""Runs a sequence's function on placeholders."""

import contextlib
import functools
import gc
import inspect
import operator
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from kernlet._errors import ArgumentTypeError, ArgumentValueError
from kernlet._sequence.array_placeholder import new_placeholder
from kernlet._sequence.containers import contents, items_of, maker_of, state_of
from kernlet._sequence.placeholder import Origin, Path, Placeholder

# From a call's arguments, what the function would have returned.
Result = Callable[[Any], object]


class Call(NamedTuple):
    name: str
    function: Callable[..., object]
    signature: inspect.Signature
    static: tuple[str, ...]


def trace(
    call: Call, values: tuple[object, ...], leaves: list[Any]
) -> tuple[Result | None, tuple[object, ...]]:
    """`leaves` has the core's placeholder, or its reason to refuse, for each leaf of `values`.

    Beside the result it gives the real tensors that the function took views of.
    """
    remaining, arguments = iter(leaves), {}
    for index, (name, value) in enumerate(zip(call.signature.parameters, values, strict=True)):
        if name in call.static:
            next(remaining)
            arguments[name] = value
        else:
            arguments[name] = _replace(value, Origin(call.name, name, (index,)), remaining)
    bound = call.signature.bind_partial()
    bound.arguments.update(arguments)
    with _no_collection(), _no_changes(call, arguments), _no_torch_operations(call.name) as viewed:
        result = call.function(*bound.args, **bound.kwargs)
    return None if result is None else _result_of(call.name, result), tuple(viewed.values())


def _replace(value: Any, origin: Origin, leaves: Iterator[Any]) -> object:
    if (items := items_of(value)) is not None:
        return maker_of(value)(
            [
                _replace(item, origin._replace(path=(*origin.path, key)), leaves)
                for key, item in items
            ]
        )
    leaf = next(leaves)
    if isinstance(leaf, tuple):
        is_type_error, got, remedy = leaf
        remedy = remedy or (
            "A sequence takes what kernels take, and plain lists, tuples and dicts of it. "
            f'Convert it to one, or declare it with static="{origin.parameter}".'
        )
        error = ArgumentTypeError if is_type_error else ArgumentValueError
        raise error(f"{origin}: got {got}.\n{remedy}")
    return value if value is None or type(value) is bool else new_placeholder(leaf, origin, value)


def _result_of(name: str, result: Any) -> Result:
    if result is None:
        return lambda values: None
    if (items := items_of(result)) is not None:
        make, parts = maker_of(result), [_result_of(name, item) for _, item in items]
        return lambda values: make([part(values) for part in parts])
    if isinstance(result, Placeholder) and result._is_whole:
        path: Path = result._origin.path
        return lambda values: functools.reduce(operator.getitem, path, values)
    raise ArgumentTypeError(
        f"{name} returns a {type(result).__name__} that is not one of its arguments, and a replay "
        "cannot make that again. Write results into arguments, and return those or nothing."
    )


@contextlib.contextmanager
def _no_changes(call: Call, arguments: dict[str, object]) -> Iterator[None]:
    """Such as swapping two buffers in a list, which no replay would do again."""

    def held() -> dict[str, object]:
        return {p: x for name, value in arguments.items() for p, x in contents(value, name)}

    def state() -> dict[str, object]:
        return {p: x for name in call.static for p, x in state_of(arguments[name], name)}

    was_held, old_state = held(), state()
    yield
    now_held = held()
    before, after = was_held | old_state, now_held | state()
    for place in [*before, *now_held]:
        if place not in before or place not in after or before[place] is not after[place]:
            raise ArgumentValueError(
                f"{call.name} changes {place}, but it runs once and only its launches are "
                "replayed. Make the change outside the function. To swap buffers, return them in "
                "their new order."
            )


@contextlib.contextmanager
def _no_collection() -> Iterator[None]:
    """A launch in some finalizer would be recorded as the function's."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextlib.contextmanager
def _no_torch_operations(name: str) -> Iterator[dict[int, object]]:
    if "torch" not in sys.modules:
        yield {}
        return
    from kernlet._sequence.torch_guard import OperationGuard, ReadGuard

    with ReadGuard(name), OperationGuard(name) as guard:
        yield guard.viewed
