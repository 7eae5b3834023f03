"""Writes results into docs/benchmarks.md."""

import platform
import re
from collections.abc import Iterable, Sequence
from importlib import metadata
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def machine(*packages: str, gpu: str = "") -> str:
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    parts = [gpu, cpu[1] if cpu else platform.machine(), f"Python {platform.python_version()}"]
    parts += [f"{package} {metadata.version(package)}" for package in packages]
    return "Measured on " + ", ".join(filter(None, parts)) + "."


def publish(section: str, *blocks: str) -> None:
    """Prints the blocks, and puts them between the section's two markers."""
    text, page = "\n\n".join(blocks), DOCS / "benchmarks.md"
    print(text, end="\n\n", flush=True)
    before, marker, rest = page.read_text().partition(f"<!-- {section} -->")
    end = f"<!-- end {section} -->"
    page.write_text(f"{before}{marker}\n{text}\n{rest[rest.index(end) :]}")
