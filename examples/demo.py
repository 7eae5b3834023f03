"""An axpy and a shared-memory reduction, checked against NumPy, and what a launch costs."""

import statistics
import time
from pathlib import Path

import numpy as np

import kernlet as kl

KERNELS = Path(__file__).parent / "kernels"
axpy = kl.Kernel.from_file(KERNELS / "axpy.cu", "axpy")
block_sums = kl.Kernel.from_file(KERNELS / "reduce.cu", "block_sums")

N, BLOCK = 1_000_003, 256
GRID = kl.cdiv(N, BLOCK)


def run(x: np.ndarray, y: np.ndarray) -> None:
    device_x, device_y, sums = kl.to_device(x), kl.to_device(y), kl.empty(GRID, "float32")

    axpy[GRID, BLOCK](2.0, device_x, device_y, N)
    np.testing.assert_allclose(device_y.to_numpy(), y + 2 * x, rtol=1e-6)
    print(f"axpy on {N:,} floats matches NumPy")

    block_sums.configure(GRID, BLOCK, shared_bytes=4 * BLOCK)(device_x, sums, N)
    expected = np.add.reduceat(x.astype(np.float64), np.arange(0, N, BLOCK))
    np.testing.assert_allclose(sums.to_numpy(), expected, rtol=1e-5)
    print(f"{GRID:,} block sums match NumPy")

    launch, times = axpy.configure(1, 32), []
    for _ in range(25):
        kl.synchronize()
        start = time.perf_counter()
        for _ in range(400):
            launch(2.0, device_x, device_y, 32)
        times.append((time.perf_counter() - start) / 400)
    print(f"A checked launch takes {statistics.median(times) * 1e6:.2f} microseconds of host time")


def main() -> None:
    x, y = np.random.default_rng(0).random((2, N), dtype=np.float32)
    arch = None if kl.gpu_count() else "sm_90a"
    for kernel in (axpy, block_sums):
        compiled = kernel.compile(arch=arch)
        print(f"{compiled.name}({', '.join(compiled.signature)}) compiled for {compiled.arch}")

    try:
        axpy.compile(2.0, x.astype(np.float64), y, N, arch=compiled.arch)
    except kl.ArgumentTypeError as error:
        print(f"\nA call with the wrong dtype is refused:\n{type(error).__name__}: {error}\n")

    if kl.gpu_count():
        run(x, y)
    else:
        print("There is no GPU here, so nothing ran.")


if __name__ == "__main__":
    main()
