"""An axpy, a reduction and a fused GEMM, checked against NumPy; a launch's cost, and two errors."""

import statistics
import time
from collections.abc import Callable

import numpy as np
from suite import kernel, normal, on_cpu, on_gpu, reduction

import kernlet as kl

N = 1_000_003


@kl.gemm.fused
def linear_relu(acc: kl.gemm.Value, bias: kl.gemm.Value) -> kl.gemm.Value:
    return kl.gemm.relu(acc + bias)


def fused_product(place: Callable[[np.ndarray], object]) -> None:
    x, w, bias = normal(200, 100), normal(100, 300), normal(300)
    y = linear_relu(place(x), place(w), place(bias), engine="portable")
    result = y.to_numpy() if isinstance(y, kl.DeviceArray) else y
    np.testing.assert_allclose(result, np.maximum(x.astype(float) @ w + bias, 0), atol=1e-4)


def launch_cost(launch: kl.Launcher, *arguments: object) -> float:
    times = []
    for _ in range(25):
        kl.synchronize()
        start = time.perf_counter()
        for _ in range(400):
            launch(*arguments)
        times.append((time.perf_counter() - start) / 400)
    return statistics.median(times)


def main() -> None:
    run, place = (on_gpu, kl.to_device) if kl.gpu_count() else (on_cpu, np.asarray)
    axpy, x, y = kernel("axpy"), normal(N), normal(N)
    compiled = axpy.compile()
    print(f"Running on the GPU ({compiled.arch})" if kl.gpu_count() else "Running on the CPU")

    expected = y + 2 * x
    run(axpy[kl.cdiv(N, 256), 256], 2.0, x, y, N)
    np.testing.assert_array_equal(y, expected)
    print(f"axpy({', '.join(compiled.signature)}) on {N:,} floats matches NumPy")
    reduction(run)
    print("The block sums match NumPy")
    fused_product(place)
    print("relu(x @ w + bias), as one kernel, matches NumPy")

    cost = launch_cost(axpy.configure(1, 32), 2.0, place(x), place(y), 32)
    print(f"A launch takes {cost * 1e6:.2f} microseconds of host time")
    try:
        run(axpy[1, 32], 2.0, x.astype(np.float64), y, N)
    except kl.ArgumentTypeError as error:
        print(f"\nA call with the wrong dtype is refused:\n{type(error).__name__}: {error}")
    try:
        with kl.checking():
            axpy[4, 256](2.0, x[:1000], y[:1000], 1001)
    except kl.KernelError as error:
        print(f"\nChecking catches a length that is one too large:\nKernelError: {error}")


if __name__ == "__main__":
    main()
