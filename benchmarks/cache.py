"""A new process's first use of a kernel that includes CUB, cold and warm. It needs no GPU."""

import os
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

import numpy as np

from benchmarks import report
from benchmarks.timing import median, with_spread

COLD_ROUNDS, WARM_ROUNDS, SIZES = 3, 21, (1000, 10000)
SOURCE = """
#include <cub/block/block_reduce.cuh>
__global__ void total(const float* x, float* sum) {
  using Reduce = cub::BlockReduce<float, 256>;
  __shared__ Reduce::TempStorage storage;
  const float all = Reduce(storage).Sum(x[threadIdx.x]);
  if (threadIdx.x == 0) *sum = all;
}"""
START = f"""
import time, kernlet as kl
start = time.perf_counter()
kl.Kernel({SOURCE!r}, "total").compile(arch="sm_90a")
print((time.perf_counter() - start) * 1e3, kl.cache.stats().compiles)
"""


def start(folder: Path, compiles: int) -> float:
    variables = os.environ | {"KERNLET_CACHE_DIR": str(folder), "KERNLET_CACHE_SIZE": "10G"}
    milliseconds, count = subprocess.check_output(
        [sys.executable, "-c", START], env=variables
    ).split()
    if int(count) != compiles:
        raise RuntimeError(f"Expected {compiles} compiles, saw {int(count)}")
    return float(milliseconds)


def fill(folder: Path, count: int) -> None:
    """Adds links to the one real entry, under random names."""
    (entry,) = folder.glob("??/*")
    for _ in range(count - 1):
        name = f"{uuid.uuid4().hex}{uuid.uuid4().hex}-{uuid.uuid4().hex}"
        (folder / name[:2]).mkdir(0o700, exist_ok=True)
        os.link(entry, folder / name[:2] / name)


def main() -> None:
    with tempfile.TemporaryDirectory() as root:
        folders = [Path(root, str(index)) for index in range(COLD_ROUNDS)]
        cold = np.array([start(folder, 1) for folder in folders])
        for folder, count in zip(folders, SIZES, strict=False):
            fill(folder, count)
        few, many = np.array([[start(f, 0) for f in folders[:2]] for _ in range(WARM_ROUNDS)]).T
    speedup = median(cold) / median(few)
    header = ["Cold, ms", *(f"Warm with {count:,} entries, ms" for count in SIZES)]
    header += ["Cold over warm", "10,000 over 1,000"]
    row = [*map(with_spread, (cold, few, many)), f"{speedup:.0f}", with_spread(many / few)]
    report.publish("cache", report.machine(), report.table(header, [row]))
