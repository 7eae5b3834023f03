"""Nine everyday kernels, each checked against NumPy, on the CPU and on the GPU if there is one."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import kernlet as kl

# Launches with NumPy arrays, and leaves the results in them.
Run = Callable[..., None]

random = np.random.default_rng(0)


def on_cpu(launch: kl.Launcher, *arguments: object) -> None:
    launch(*arguments)


def on_gpu(launch: kl.Launcher, *arguments: object) -> None:
    copies = [kl.to_device(x) if isinstance(x, np.ndarray) else x for x in arguments]
    launch(*copies)
    for original, copy in zip(arguments, copies, strict=True):
        if isinstance(original, np.ndarray):
            original[...] = copy.to_numpy()


def kernel(file: str, name: str = "") -> kl.Kernel:
    return kl.Kernel.from_file(Path(__file__).parent / f"kernels/{file}.cu", name or file)


def normal(*shape: int, dtype: str = "float32") -> np.ndarray:
    return random.standard_normal(shape).astype(dtype)


def reduction(run: Run) -> None:
    x, sums = normal(100_003), np.full(kl.cdiv(100_003, 256), np.nan, "float32")
    run(
        kernel("reduce", "block_sums").configure(sums.size, 256, shared_bytes=1024), x, sums, x.size
    )
    assert_allclose(sums, np.add.reduceat(x.astype(float), range(0, x.size, 256)), atol=1e-4)


def scan(run: Run) -> None:
    x, sums = random.integers(-99, 99, (7, 1001), "int32"), np.zeros((7, 1001), "int32")
    run(kernel("scan", "scan_rows")[7, 128], x, sums, 1001)
    assert_array_equal(sums, x.cumsum(axis=1))


def transpose(run: Run) -> None:
    x, y = normal(70, 101, dtype="float64"), np.full((101, 70), np.nan)
    run(kernel("transpose")[(kl.cdiv(101, 32), kl.cdiv(70, 32)), (32, 8)], x, y, 70, 101)
    assert_array_equal(y, x.T)


def matmul(run: Run) -> None:
    a, weights = normal(50, 77, dtype="float16"), normal(35, 77, dtype="float16")
    c = np.full((50, 35), np.nan, "float32")
    run(kernel("matmul")[(kl.cdiv(35, 16), kl.cdiv(50, 16)), (16, 16)], a, weights.T, c)
    assert_allclose(c, a.astype(float) @ weights.T.astype(float), atol=1e-4)


def histogram(run: Run) -> None:
    x, counts = random.binomial(255, 0.5, 300_001).astype("uint8"), np.zeros(256, "uint32")
    run(kernel("histogram")[40, 96], x, counts, x.size)
    assert_array_equal(counts, np.bincount(x, minlength=256))


def softmax(run: Run) -> None:
    x, y = 5 * normal(13, 333), np.full((13, 333), np.nan, "float32")
    run(kernel("softmax")[kl.cdiv(13, 4), 128], x, y, 13, 333)
    powers = np.exp(x.astype(float))
    assert_allclose(y, powers / powers.sum(axis=1, keepdims=True), rtol=1e-4)


def layer_norm(run: Run) -> None:
    x, weight, bias = (normal(*shape, dtype="float16") for shape in ((9, 700), (700,), (700,)))
    y, exact = np.full_like(x, np.nan), x.astype(float)
    run(kernel("layer_norm")[9, 128], x, weight, bias, y, 700, 1e-5)
    centred = exact - exact.mean(axis=1, keepdims=True)
    expected = centred / np.sqrt(exact.var(axis=1, keepdims=True) + 1e-5) * weight + bias
    assert_allclose(y, expected, rtol=1e-3, atol=1e-5)


def stencil(run: Run) -> None:
    x, y = normal(45, 70), np.full((45, 70), np.nan, "float32")
    run(kernel("stencil")[(kl.cdiv(70, 16), kl.cdiv(45, 16)), (16, 16)], x, y, 45, 70)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, 1), (3, 3))
    weights = [[0.05, 0.1, 0.15], [0.2, -1, 0.1], [0.25, 0.1, 0.05]]
    assert_allclose(y, (windows * weights).sum(axis=(2, 3)), atol=1e-5)


def bitonic_sort(run: Run) -> None:
    x = normal(5, 1024)
    expected = np.sort(x)
    run(kernel("bitonic_sort").configure(5, 1024, shared_bytes=4096), x)
    assert_array_equal(x, expected)


EXAMPLES = [
    reduction,
    scan,
    transpose,
    matmul,
    histogram,
    softmax,
    layer_norm,
    stencil,
    bitonic_sort,
]

if __name__ == "__main__":
    for place in (on_cpu, on_gpu) if kl.gpu_count() else (on_cpu,):
        for example in EXAMPLES:
            example(place)
            print(f"{example.__name__} {place.__name__.replace('_', ' ')}: matches NumPy")
