"""Builds a manylinux_2_28 wheel for this Python, on any Linux. `make wheel` runs it.

The compiler is conda-forge's g++ 11, with the headers and libraries of glibc 2.28. Those are the
oldest that kernlet supports.
"""

import argparse
import asyncio
import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

import rattler

ROOT = Path(__file__).resolve().parents[1]
MACHINE = platform.machine()


async def install_compiler(prefix: Path) -> Path:
    target = rattler.Platform.current()
    records = await rattler.solve(
        ["conda-forge"],
        [f"gxx_impl_{target}=11", f"sysroot_{target}=2.28"],
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, show_progress=False)
    return prefix / f"bin/{MACHINE}-conda-linux-gnu-g++"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=ROOT / "dist")
    parser.add_argument("--compiler-folder", type=Path, default=ROOT / "build/manylinux")
    arguments = parser.parse_args()
    compiler = asyncio.run(install_compiler(arguments.compiler_folder.resolve()))
    # The C++ library of a system that old is too old, so the wheel has a private copy.
    flags = {"CXX": str(compiler), "LDFLAGS": "-static-libstdc++ -Wl,--exclude-libs,ALL"}
    with tempfile.TemporaryDirectory() as folder:
        build = ["pip", "wheel", "--quiet", "--no-deps", "--no-build-isolation", "-w", folder, ROOT]
        subprocess.run([sys.executable, "-m", *build], env=os.environ | flags, check=True)
        repair = ["auditwheel", "repair", "--plat", f"manylinux_2_28_{MACHINE}", "--only-plat"]
        wheels = Path(folder).glob("*.whl")
        subprocess.run([sys.executable, "-m", *repair, "-w", arguments.out, *wheels], check=True)


if __name__ == "__main__":
    main()
