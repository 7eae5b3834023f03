"""The disk cache that every compile goes through."""

from pathlib import Path
from typing import NamedTuple

from kernlet import _core

__all__ = ["Entry", "Stats", "clear", "entries", "folder", "size_limit", "stats"]


class Stats(NamedTuple):
    """Compiler runs in this process, and entries read from disk in place of one."""

    compiles: int
    hits: int


class Entry(NamedTuple):
    """`label` is empty if this release cannot read the entry. `last_used` is as `time.time()`."""

    path: Path
    label: str
    size: int
    last_used: float


def stats() -> Stats:
    """Counts for this process."""
    return Stats(*_core._cache_stats())


def folder() -> Path:
    """KERNLET_CACHE_DIR, else "kernlet" in the user's cache folder."""
    return Path(_core._cache_folder())


def size_limit() -> int:
    """KERNLET_CACHE_SIZE, in bytes. 0 turns the cache off."""
    return _core._cache_size_limit()


def entries() -> list[Entry]:
    """The most recently used first."""
    return [Entry(Path(entry[0]), *entry[1:]) for entry in _core._cache_entries()]


def clear() -> int:
    """Removes every entry, and gives their number."""
    return _core._cache_clear()
