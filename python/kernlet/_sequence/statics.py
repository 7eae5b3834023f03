"""Gives a number to each set of static arguments, for as long as a trace needs it."""

import dataclasses
import itertools
import weakref
from collections.abc import Hashable
from types import MemberDescriptorType
from typing import Any

from kernlet import _core

_PLAIN = frozenset({int, bool, str, type(None)})
_numbers = itertools.count(1)


class Kind:
    """Its traces keep it. They are dropped when one of its objects is."""

    def __init__(self, traces: _core._Traces, objects: list[object]) -> None:
        self.number = number = next(_numbers)
        owner = weakref.ref(traces)

        def forget(_: object) -> None:
            if (alive := owner()) is not None:
                alive.forget(number)

        self._watches = [weakref.ref(item, forget) for item in objects]


class Kinds:
    def __init__(self, traces: _core._Traces) -> None:
        self._traces = traces
        self._known: weakref.WeakValueDictionary[Hashable, Kind] = weakref.WeakValueDictionary()

    def of(self, values: list[object]) -> Kind:
        """Raises TypeError if a value is not hashable."""
        objects: list[object] = []
        key = tuple([_as_key(value, objects) for value in values])
        return self._known.get(key) or self._known.setdefault(key, Kind(self._traces, objects))


def attributes_of(value: Any) -> dict[str, object]:
    fields = dataclasses.fields(value) if dataclasses.is_dataclass(type(value)) else ()
    named = {field.name: getattr(value, field.name, None) for field in fields}
    slots = (
        n
        for c in type(value).__mro__
        for n, x in vars(c).items()
        if type(x) is MemberDescriptorType
    )
    named |= {name: getattr(value, name, None) for name in slots if not name.startswith("__")}
    return {**named, **getattr(value, "__dict__", {})}


def _as_key(value: Any, objects: list[object]) -> Hashable:
    """Those that count by identity are held weakly, and added to `objects`."""
    kind: Any = type(value)
    if kind in _PLAIN:
        return kind, value
    if isinstance(value, (tuple, list, set, frozenset, dict)):
        items = value.items() if isinstance(value, dict) else value
        return kind, *(_as_key(item, objects) for item in items)
    if kind.__eq__ is object.__eq__ and kind.__weakrefoffset__:
        objects.append(value)
        return weakref.ref(value)
    if hasattr(kind, "__dataclass_fields__"):
        return kind, _as_key(attributes_of(value), objects)
    # Python takes 1 for 1.0 and 0.0 for -0.0, and a kernel does not. No NaN equals another.
    if isinstance(value, float):
        return kind, value.hex()
    is_number = hasattr(value, "__complex__") or hasattr(value, "__float__")
    return kind, value, repr(value) if is_number and not hasattr(value, "__len__") else None
