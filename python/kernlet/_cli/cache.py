"""List or clear the cache of compiled kernels."""

import argparse
import time

from kernlet import cache


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", choices=["list", "clear"])


def readable(size: float) -> str:
    for unit in ("bytes", "KiB", "MiB", "GiB"):
        if size < 1024:
            return f"{size:.4g} {unit}"
        size /= 1024
    return f"{size:.4g} TiB"


def counted(count: int) -> str:
    return "1 entry" if count == 1 else f"{count} entries"


def summary(entries: list[cache.Entry]) -> str:
    used, limit = sum(entry.size for entry in entries), cache.size_limit()
    room = f"of {readable(limit)}" if limit else "(turned off by KERNLET_CACHE_SIZE)"
    return f"{cache.folder()}: {counted(len(entries))}, {readable(used)} {room}"


def run(arguments: argparse.Namespace) -> int:
    if arguments.action == "clear":
        print(f"Removed {counted(cache.clear())} from {cache.folder()}")
        return 0
    entries = cache.entries()
    for entry in entries:
        used = time.strftime("%Y-%m-%d %H:%M", time.localtime(entry.last_used))
        label = entry.label or "(damaged, or of another release)"
        print(f"{entry.path.name[:12]}  {used}  {readable(entry.size):>10}  {label}")
    print(summary(entries))
    return 0
