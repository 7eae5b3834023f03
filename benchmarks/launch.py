"""Host time per launch, over the driver's own call."""

import matplotlib.figure
import numpy as np
import torch

import kernlet as kl
from benchmarks import contenders, native, report
from benchmarks.contenders import COUNTS, PEERS
from benchmarks.timing import interleave, median, with_spread

ROUNDS = 160
LIBRARIES = ("torch", "CuPy")
FLOOR, CPP, OURS, SUBSCRIPT = "floor", "kernlet C++", "kernlet", "kernlet, `kernel[grid, block]`"
TUNED = "kernlet, autotuned"

# By contender and library, for each count of arrays.
Times = list[dict[tuple[str, str], np.ndarray]]


def measure(count: int) -> dict[tuple[str, str], np.ndarray]:
    loops = dict(zip([(FLOOR, ""), (CPP, "")], native.loops(count), strict=True))
    makers = {OURS: contenders.kernlet_launcher, SUBSCRIPT: contenders.kernlet_subscript}
    makers |= {TUNED: contenders.kernlet_autotuned, **PEERS}
    for library in LIBRARIES:
        for name, make in makers.items():
            if loop := make(library, count):
                loops[name, library] = loop
    return interleave(loops, ROUNDS, kl.synchronize)


def ratios(times: Times, key: tuple[str, str]) -> list[np.ndarray]:
    return [column[key] / column[FLOOR, ""] for column in times]


def draw(times: Times) -> None:
    figure = matplotlib.figure.Figure(figsize=(11, 4.6), layout="constrained")
    keys = [key for key in times[0] if key[0] not in (FLOOR, SUBSCRIPT, TUNED)]
    keys.sort(key=lambda key: -median(times[0][key]))
    labels = [f"{name} ({library})" if library else name for name, library in keys]
    colours = ["#1b7f5c" if name in (OURS, CPP) else "#9aa3ad" for name, _ in keys]
    for index, axes in enumerate(figure.subplots(1, len(COUNTS), sharey=True, sharex=True)):
        values = [median(ratios(times, key)[index]) for key in keys]
        axes.bar_label(axes.barh(labels, values, color=colours), fmt="%.2f", padding=2, fontsize=8)
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set(xscale="log", xlim=(0.8, 600), title=f"{COUNTS[index]} float32 array(s)")
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("Host time per launch, over the driver's own call (log scale)", fontsize=10)
    figure.savefig(report.DOCS / "launch.png", dpi=90)


def main() -> None:
    times = [measure(count) for count in COUNTS]
    rows = [
        ["`cuLaunchKernel` in a C loop, in µs", "", *(with_spread(t[FLOOR, ""]) for t in times)]
    ]
    rows += [[*key, *map(with_spread, ratios(times, key))] for key in times[0] if key[0] != FLOOR]
    packages = "torch", "cupy-cuda13x", "apache-tvm-ffi", "cuda-core", "triton", "numba-cuda"
    report.publish(
        "launch",
        report.machine(*packages, gpu=torch.cuda.get_device_name()),
        report.table(["Over the floor", "Arrays", *COUNTS], rows),
    )
    draw(times)
