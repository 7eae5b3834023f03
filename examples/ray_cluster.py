"""One launcher goes to four workers of a local Ray cluster, which compile it once in all.

Needs `pip install ".[ray]"`. On several machines, give them one KERNLET_CACHE_DIR.
"""

import os
from pathlib import Path

import numpy as np
import ray

import kernlet as kl

N, WORKERS = 4096, 4


@ray.remote
class Worker:
    def __init__(self, axpy: kl.Launcher) -> None:
        self.axpy = axpy

    def run(self, a: float) -> tuple[np.ndarray, kl.cache.Stats]:
        x, y = np.arange(N, dtype=np.float32), np.ones(N, np.float32)
        self.axpy(a, x, y, N)
        return y, kl.cache.stats()


def main() -> None:
    axpy = kl.Kernel.from_file(Path(__file__).parent / "kernels/axpy.cu", "axpy")
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    ray.init("local", num_cpus=WORKERS, include_dashboard=False, object_store_memory=100 << 20)
    workers = [Worker.remote(axpy[kl.cdiv(N, 256), 256]) for _ in range(WORKERS)]
    results = ray.get([worker.run.remote(float(a)) for a, worker in enumerate(workers)])
    ray.shutdown()
    for a, (y, _) in enumerate(results):
        np.testing.assert_array_equal(y, a * np.arange(N) + 1)
    compiles, hits = np.sum([stats for _, stats in results], axis=0)
    print(f"{WORKERS} workers gave the right result.", end=" ")
    print(f"Compiles: {compiles}; read from the cache: {hits}.")


if __name__ == "__main__":
    main()
