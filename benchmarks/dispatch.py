"""What it costs to deduce a template's types from the arrays, beside numba-cuda."""

import numpy as np
import torch

import kernlet as kl
from benchmarks import contenders, native, report
from benchmarks.contenders import calls
from benchmarks.native import LENGTH, listed
from benchmarks.timing import BATCH, Loop, interleave, median, python_loop, with_spread

ROUNDS, COUNTS = 160, (1, 26)
WITH_PEER, ALONE = ("Numba", "torch", "CuPy"), ("JAX", "array interface only")
FORMS = ("dispatching", "specialised")
MIXED = "torch, three dtypes in turn"


def template(count: int) -> kl.Kernel:
    parameters = listed(count, "const T* a{}", "int a{}")
    return kl.Kernel(f"template <class T> __global__ void k({parameters}) {{}}", "k")


def loops_for(count: int) -> dict[tuple[str, ...], Loop]:
    loops: dict[tuple[str, ...], Loop] = {("floor",): native.loops(count)[0]}
    statement, ours = f"launch({listed(count)})", template(count)
    for library in WITH_PEER + ALONE:
        batch = calls(library, count)
        kernels = {"kernlet": (ours, ours.specialize(kl.Float32))}
        if library in WITH_PEER:
            theirs = contenders.numba_kernel(count)
            kernels["numba"] = (theirs, theirs.specialize(*batch[0]))
        for who, pair in kernels.items():
            for form, kernel in zip(FORMS, pair, strict=True):
                loops[who, library, form] = python_loop(statement, batch, launch=kernel[1, 32])

    # The launcher comes with each call, so that both forms switch kernels alike.
    dtypes = (torch.float32, torch.float64, torch.float16)
    sets = [[torch.ones(LENGTH, dtype=d, device="cuda") for _ in range(count)] for d in dtypes]
    launchers = ([ours[1, 32]] * 3, [ours.specialize(d)[1, 32] for d in dtypes])
    for form, chosen in zip(FORMS, launchers, strict=True):
        batch = [(*sets[i % 3], i, chosen[i % 3]) for i in range(BATCH)]
        loops["kernlet", MIXED, form] = python_loop(f"a{count + 1}({listed(count)})", batch)
    return loops


def main() -> None:
    times = {count: interleave(loops_for(count), ROUNDS, kl.synchronize) for count in COUNTS}
    rows, extras = [], []
    for library in (*WITH_PEER, *ALONE):
        for count, t in times.items():
            for form in FORMS:
                ours, peer = t["kernlet", library, form], t.get(("numba", library, form))
                rows.append([library, count, form, with_spread(ours), "", ""])
                if peer is not None:
                    rows[-1][4:] = with_spread(peer), f"{median(peer / ours):.1f}"
    for library in (*WITH_PEER, MIXED):
        added = [
            median(np.subtract(*(t["kernlet", library, form] for form in FORMS)) / t["floor",])
            for t in times.values()
        ]
        extras.append([library, *(f"{x:.3f}" for x in added)])
    floors = " and ".join(with_spread(t["floor",]) for t in times.values())
    header = ["Arrays", "Count", "Form", "kernlet, µs", "numba-cuda, µs", "Times faster"]
    report.publish(
        "dispatch",
        report.machine("numba-cuda", "jax", gpu=torch.cuda.get_device_name())
        + f" The floor is {floors} µs.",
        report.table(header, rows),
        report.table(["What dispatch adds, in floors", "1 array", "26 arrays"], extras),
    )
