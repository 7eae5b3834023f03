"""Turns checking on or off."""

import contextlib
from collections.abc import Iterator

from kernlet import _core


@contextlib.contextmanager
def checking(enabled: bool = True) -> Iterator[None]:
    """This thread's launches wait, look for bad accesses and races, and raise KernelError."""
    outer = _core._exchange_checking(bool(enabled))
    try:
        yield
    finally:
        _core._exchange_checking(outer)
