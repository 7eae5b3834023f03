"""Finds which attributes a traced function reads from its static objects.

Each later call reads just those again, so that a counter beside them causes no new trace. The
function gets the real objects. While it runs, a __getattribute__ on their classes notes reads.
"""

import array
import ctypes
import enum
import functools
import sys
import threading
import types
from typing import Any

from kernlet import _core
from kernlet._captures import CONTAINERS, items_in, reachable
from kernlet._sequence.containers import state_of

_PLAIN = (type(None), bool, int, float, str)
_ARRAY_PROTOCOLS = ("__dlpack__", "__cuda_array_interface__", "__array_interface__")
_OTHER_ARGUMENTS = (
    *(_core.Scalar, _core.Pointer, _core.TensorMap),
    *(bytes, complex, bytearray, memoryview, array.array, ctypes.Structure),
)
_STORED = (types.MemberDescriptorType, functools.cached_property)
_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8

_thread = threading.local()
# For each class that has the hook: how many traces need it, and the class's own __getattribute__.
_hooked: dict[type, tuple[int, Any]] = {}
_hooked_lock = threading.RLock()


class Comparison(enum.IntEnum):
    """How a type's objects are compared between calls. The bindings have the same numbers."""

    IDENTITY = 0
    ATTRIBUTES = 1
    ITEMS = 2
    ARGUMENT = 3


class AttributeReads:
    """A context for this thread's trace."""

    def __init__(self) -> None:
        # The objects of sequences that were called inside this one.
        self.more_roots: list[object] = []
        self._comparisons: dict[type, Comparison] = {}
        self._names: dict[type, dict[str, None]] = {}
        self._objects: dict[int, tuple[object, str | None]] = {}
        self._reads: set[tuple[int, str]] = set()
        self._callables: list[object] = []
        self._before: dict[str, object] = {}
        self._classes: list[type] = []
        self._is_busy = False

    @staticmethod
    def current() -> "AttributeReads | None":
        return getattr(_thread, "reads", None)

    def __enter__(self) -> "AttributeReads":
        self._outer, _thread.reads = self.current(), self
        return self

    def __exit__(self, error: object, *_: object) -> None:
        try:
            # An attribute that was None may have been filled in since it was read.
            for identity, name in list(self._reads) if error is None else ():
                self._watch_attribute(self._objects[identity][0], name)
        finally:
            _thread.reads = self._outer
            for kind in self._classes:
                _remove_hook(kind)

    def watch(self, value: object, place: str | None) -> None:
        """With a `place`, which is for errors, first_change() covers what is found there."""
        was_busy, self._is_busy = self._is_busy, True
        try:
            pending = [(value, place)]
            while pending:
                pending += self._watch_one(*pending.pop())
        finally:
            self._is_busy = was_busy

    def add_root(self, value: object) -> None:
        if type(value) not in _PLAIN and id(value) not in self._objects:
            self.more_roots.append(value)
            self.watch(value, None)

    def note(self, owner: object, name: str) -> None:
        if self._is_busy or id(owner) not in self._objects or (id(owner), name) in self._reads:
            return
        declared = next((vars(c)[name] for c in type(owner).__mro__ if name in vars(c)), None)
        is_computed = hasattr(type(declared), "__get__") and not isinstance(declared, _STORED)
        # A method or a property reads other attributes, which are noted in their turn.
        if is_computed and name not in ("__dict__", "grad") and not self._shadows(owner, name):
            self._callables.append(getattr(declared, "fget", declared))
            return
        self._reads.add((id(owner), name))
        self._names.setdefault(type(owner), {})[name] = None
        self._watch_attribute(owner, name)

    def first_change(self) -> str | None:
        """The place of an attribute that the function gave another value."""
        now = {p: x for y, at in self._objects.values() if at for p, x in state_of(y, at)}
        return next((p for p, x in self._before.items() if now.get(p) is not x), None)

    def rules(self) -> dict[type, tuple[object, ...]]:
        """For each type, its Comparison and the attributes to read."""
        comparisons = self._comparisons.items() if self._names else ()
        return {kind: (int(how), *self._names.get(kind, ())) for kind, how in comparisons}

    def captured_arrays(self, function: object) -> tuple[object, ...]:
        """Those that the function can reach other than through the objects."""
        if not self._names:
            return ()
        owners = {i for i, (x, _) in self._objects.items() if _comparison(x) < Comparison.ITEMS}
        owners -= set(map(id, self._callables))
        found = reachable([function, *self._callables], lambda x: id(x) in owners)
        return tuple(filter(_is_argument, found))

    def _shadows(self, owner: object, name: str) -> bool:
        return bool(type(owner).__dictoffset__) and name in object.__getattribute__(
            owner, "__dict__"
        )

    def _watch_attribute(self, owner: object, name: str) -> None:
        self._is_busy, place = True, self._objects[id(owner)][1]
        try:
            self.watch(getattr(owner, name, None), place and f"{place}.{name}")
        finally:
            self._is_busy = False

    def _watch_one(self, value: Any, place: str | None) -> list[tuple[object, str | None]]:
        """Gives what must be watched along with it."""
        kind = type(value)
        if kind in _PLAIN or id(value) in self._objects:
            return []
        if kind is types.MethodType:
            return [(value.__func__, None), (value.__self__, place)]
        how = self._comparisons[kind] = _comparison(value)
        can_hook = _can_hook(kind, how)
        has_state = can_hook or kind is types.SimpleNamespace
        self._objects[id(value)] = value, place if has_state else None
        if has_state and place:
            self._before.update(state_of(value, place))
        if can_hook and kind not in self._classes:
            _add_hook(kind)
            self._classes.append(kind)
        if kind is types.SimpleNamespace:
            self._names[kind] = {"__dict__": None}
            return [(vars(value), place)]
        if how is Comparison.ITEMS:
            return [(x, place and f"{place}[{i}]") for i, x in enumerate(items_in(value))]
        if not can_hook and callable(value):
            self._callables.append(value)
        return []


def _is_argument(value: object) -> bool:
    kind = type(value)
    if issubclass(kind, _OTHER_ARGUMENTS) or any(hasattr(kind, x) for x in _ARRAY_PROTOCOLS):
        return True
    return not issubclass(kind, type) and _ARRAY_PROTOCOLS[1] in getattr(value, "__dict__", ())


def _comparison(value: object) -> Comparison:
    kind: Any = type(value)
    if _is_argument(value):
        return Comparison.ARGUMENT
    if issubclass(kind, CONTAINERS):
        return Comparison.ITEMS
    is_record = hasattr(kind, "__dataclass_fields__") and kind.__eq__ is not object.__eq__
    by_value = is_record or kind is types.SimpleNamespace
    return Comparison.ATTRIBUTES if by_value else Comparison.IDENTITY


def _can_hook(kind: type, how: Comparison) -> bool:
    if how is Comparison.ARGUMENT:  # Of the arrays, only a tensor carries others, such as its grad.
        return issubclass(kind, getattr(sys.modules.get("torch"), "Tensor", ()))
    return (
        kind.__flags__ & (_HEAP_TYPE | _IMMUTABLE_TYPE) == _HEAP_TYPE
        and (bool(kind.__dictoffset__) or hasattr(kind, "__slots__"))
        and not issubclass(kind, (type, types.ModuleType, functools.partial))
        and kind.__module__.partition(".")[0] != "kernlet"
    )


def _add_hook(kind: Any) -> None:
    with _hooked_lock:
        count, own = _hooked.get(kind, (0, vars(kind).get("__getattribute__")))

        def __getattribute__(self: Any, name: str) -> Any:
            reads = AttributeReads.current()
            # A __getattr__, as torch's Module has, looks up in __dict__ what is noted by its name.
            if reads and (name != "__dict__" or not _is_called_by_attribute_hook()):
                reads.note(self, name)
            return own(self, name) if own else super(kind, self).__getattribute__(name)

        if count == 0:
            kind.__getattribute__ = __getattribute__
        _hooked[kind] = count + 1, own


def _is_called_by_attribute_hook() -> bool:
    frame: Any = sys._getframe(1)
    while frame.f_code.co_name == "__getattribute__":
        frame = frame.f_back
    return frame.f_code.co_name in ("__getattr__", "__setattr__")


def _remove_hook(kind: Any) -> None:
    with _hooked_lock:
        count, own = _hooked.pop(kind)
        if count > 1:
            _hooked[kind] = count - 1, own
        elif own:
            kind.__getattribute__ = own
        else:
            del kind.__getattribute__
