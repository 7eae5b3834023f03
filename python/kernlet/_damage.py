"""Turns damage to a pickle into a kernlet.Error."""

import contextlib
import pickle
import zlib
from collections.abc import Iterator
from typing import Any

from kernlet._errors import ArgumentValueError, Error


@contextlib.contextmanager
def refusing_damage(noun: str, version: int = 1, newest: int = 1) -> Iterator[None]:
    try:
        if version > newest:
            raise ArgumentValueError(
                f"This {noun} was saved in format {version}, and this kernlet reads up to "
                f"{newest}. Upgrade kernlet."
            )
        yield
    except Error:
        raise
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
        raise ArgumentValueError(f"This pickled {noun} is damaged. Save it again.") from error


def load_checksummed(version: int, checksum: int, saved: bytes) -> Any:
    with refusing_damage("value", version):
        if zlib.crc32(saved) != checksum:
            raise ValueError("The checksum differs.")
        return pickle.loads(saved)


load_checksummed.__module__ = "kernlet._pickle"


class Checksummed:
    """Unpickles as its value, unless a byte of that has changed."""

    def __init__(self, value: object) -> None:
        self._saved = pickle.dumps(value, 4)

    def __reduce__(self) -> tuple[object, ...]:
        return load_checksummed, (1, zlib.crc32(self._saved), self._saved)
