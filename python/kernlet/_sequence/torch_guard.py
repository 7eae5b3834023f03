"""Refuses torch's operations on real tensors in a trace. They would run once, and never again."""

from typing import Any

from torch.utils._python_dispatch import TorchDispatchMode

from kernlet._errors import ArgumentTypeError

_ALLOCATIONS = {"empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided"}


def _shares(first: Any, second: Any) -> bool:
    return bool(first.untyped_storage().data_ptr() == second.untyped_storage().data_ptr())


class Guard(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, name: str) -> None:
        super().__init__()
        self._name = name

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Otherwise torch imports its compiler, which takes seconds."""
        return False

    def __torch_dispatch__(
        self,
        operation: Any,
        types: object,
        args: tuple[object, ...] = (),
        kwargs: dict[str, object] | None = None,
    ) -> object:
        name = operation.overloadpacket.__name__
        if operation.is_view or name in _ALLOCATIONS:
            result = operation(*args, **(kwargs or {}))
            # Some that count as views, such as reshape, may copy.
            if (
                not operation.is_view
                or isinstance(result, (list, tuple))
                or _shares(result, args[0])
            ):
                return result
        raise ArgumentTypeError(
            f"{self._name}: torch's {name} cannot be part of a sequence: its "
            "function runs once, and "
            "only its launches are replayed. Do it before or after the call, or in a kernel. "
            "Views and torch.empty are allowed."
        )
