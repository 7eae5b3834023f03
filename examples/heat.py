"""A 2-D heat solver of many small steps, replayed as one graph.

python examples/heat.py
"""

from pathlib import Path
from typing import Any

import numpy as np

import kernlet as kl

SOURCE = Path(__file__).parent / "kernels/heat.cu"
kernels = kl.Module.from_file(SOURCE, ["diffuse", "warm"])
diffuse, warm = kernels["diffuse"], kernels["warm"]
BLOCK = (32, 8)


def grid_for(size: int) -> tuple[int, int]:
    return kl.cdiv(size, BLOCK[0]), kl.cdiv(size, BLOCK[1])


@kl.sequence(static="steps")
def advance(u: Any, spare: Any, source: Any, dt: float, steps: int) -> None:
    """Moves `u` on in place. Cells and diffusivity are 1, so `dt` must be at most 0.25."""
    size = len(u)
    for _ in range(steps):
        diffuse[grid_for(size), BLOCK](u, spare, dt, size)
        warm[grid_for(size), BLOCK](spare, source, u, dt, size)


def reference(u: np.ndarray, source: np.ndarray, dt: float, steps: int) -> np.ndarray:
    u = u.astype(np.float64)
    for _ in range(steps):
        p = np.pad(u, 1, "edge")
        u = u + dt * (p[1:-1, :-2] + p[1:-1, 2:] + p[:-2, 1:-1] + p[2:, 1:-1] - 4 * u + source)
    return u


def problem(size: int) -> tuple[np.ndarray, np.ndarray]:
    """Random temperatures, and a source in one corner."""
    source = np.zeros((size, size), np.float32)
    source[: size // 4, : size // 4] = 0.01
    return np.random.default_rng(0).random((size, size), np.float32), source


def main() -> None:
    upload = kl.to_device if kl.gpu_count() else np.copy
    expected, source = problem(64)
    u, spare, heater = upload(expected), upload(expected), upload(source)
    for dt in (0.05, 0.1, 0.2, 0.25):  # One trace serves them all.
        advance(u, spare, heater, dt, steps=50)
        expected = reference(expected, source, dt, 50)
    result = u.to_numpy() if isinstance(u, kl.DeviceArray) else u
    np.testing.assert_allclose(result, expected, 1e-5)
    print(f"200 steps agree with NumPy. Traces: {advance.stats().traces}.")


if __name__ == "__main__":
    main()
