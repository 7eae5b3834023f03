"""What a function can reach without being given it."""

import contextlib
import functools
import types
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

CONTAINERS = (tuple, list, dict, set, frozenset, deque)


def items_in(container: Any) -> list[object]:
    """A dict's are its keys and its values."""
    return [*container, *(container.values() if isinstance(container, dict) else ())]


def codes_in(code: types.CodeType) -> Iterator[types.CodeType]:
    """The code, and that of the functions and comprehensions inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from codes_in(constant)


def reachable(starts: Iterable[object], is_skipped: Callable[[object], bool]) -> Iterator[object]:
    """Follows closures, defaults, globals, containers and attributes, but no module or class."""
    pending, seen = deque(starts), {}
    while pending:
        value = pending.popleft()
        # Whether two equal numbers are one object is up to Python.
        if isinstance(value, (int, float, str)):
            yield value
        elif id(value) not in seen and not is_skipped(value):
            seen[id(value)] = value
            yield value
            pending.extend(_referents(value))


def _referents(value: Any) -> list[object]:
    kind = type(value)
    if kind is types.FunctionType:
        names = (name for code in codes_in(value.__code__) for name in code.co_names)
        found = [value.__globals__[name] for name in names if name in value.__globals__]
        for cell in value.__closure__ or ():
            with contextlib.suppress(ValueError):  # It has no value yet.
                found.append(cell.cell_contents)
        return [*found, value.__defaults__, value.__kwdefaults__]
    if kind is types.MethodType:
        return [value.__func__, value.__self__]
    if issubclass(kind, functools.partial):
        return [value.func, value.args, value.keywords]
    if issubclass(kind, CONTAINERS):
        return items_in(value)
    if issubclass(kind, (type, types.ModuleType)) or not kind.__dictoffset__:
        return []
    return list(getattr(value, "__dict__", {}).values())
