"""Fits the constants of the GEMM planner's cost model.

python -m benchmarks.fit measure FILE ENGINE   times many plans of each layer, on an H100.
python -m benchmarks.fit solve FILE ENGINE     rewrites that engine's constants, with no GPU.

The layers are those of other models than the GEMM benchmark uses.
"""

import functools
import json
import random
import re
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.optimize
import torch

from benchmarks import fit_contests as more
from benchmarks import gemms
from benchmarks.gemms import Contest
from benchmarks.layers import FORWARD, Gemm, draw

HEADER = Path(__file__).parent.parent / "src/gemm/plan/fitted_constants.h"
SEED, LARGEST, CLOCKS_PER_MICROSECOND = 11, 1.2e12, 1980
SECONDS = {"hopper": 150, "ampere": 90, "cutlass": 20}
GROUPED = more.Grouped, more.GroupedFp8, more.GroupedMxFp4, more.Gathered, more.GatheredGate
GROUPED_GRADIENTS = more.ExpertsGradient, more.RowsGradient, more.GateGradient
Job = tuple[type[Contest], Gemm]


def is_adapter(gemm: Gemm) -> bool:
    return min(gemm[1:3] if gemm.kind == FORWARD else gemm[:3]) <= 32


def jobs(engine: str) -> list[Job]:
    """In a random order, so that a run that is cut short still has some of each kind."""

    def layers(offset: int, count: int) -> list[Gemm]:
        return [g for g in draw(SEED + offset, count, fitting=True) if g.m * g.n * g.k < LARGEST]

    every = [(gemms.Plain, gemm) for gemm in layers(0, 120 if engine == "cutlass" else 600)]
    every += [(gemms.Plain, g) for g in layers(50, len(every)) if is_adapter(g)]
    fused = [gemms.BiasGelu, gemms.SwiGlu, gemms.ScaledFp8, gemms.Residual]
    for offset, contest in enumerate([] if engine == "cutlass" else fused, 1):
        takes = getattr(contest, "takes", lambda gemm: gemm.kind == FORWARD)
        every += [(contest, gemm) for gemm in layers(offset, 80) if takes(gemm)]
    if engine != "cutlass":
        for offset, contest in enumerate([more.Int4, more.BlockFp8] * 2, 20):
            every += [(contest, g) for g in layers(offset, 80) if gemms.ScaledFp8.takes(g)]
        for offset, contest in enumerate([more.SavingGelu, more.GatedGradient], 30):
            every += [(contest, g) for g in layers(offset, 200) if contest.takes(g)]
    if engine == "hopper":
        every += [(more.SavingLogits, g) for g in layers(40, 1500) if more.SavingLogits.takes(g)]
        for offset, contest in enumerate(GROUPED + GROUPED_GRADIENTS, 8):
            drawn = more.draw_experts(SEED + offset, 60)
            every += [(contest, g) for g in drawn if g.m * g.n * g.k < LARGEST]
    random.Random(SEED).shuffle(every)
    return every


def list_plans(job: Job, engine: str) -> Any:
    contest, gemm = job
    return contest.function._plans(*contest.example(gemm), engine=engine, arch="sm_90a")


def compile_kernels(engine: str) -> None:
    needed = {}
    for contest, gemm in jobs(engine):
        plans = list_plans((contest, gemm), engine)
        for place, kernel in enumerate(plans.kernels()):
            needed[contest, gemm.kind, kernel] = functools.partial(plans.compile, place)
    gemms.side_by_side(needed.values())


def worth_timing(plans: Any, engine: str) -> list[int]:
    """The likeliest few plans of each kernel, and some at random. A slow GEMM gets fewer."""
    clocks = np.frombuffer(plans.estimate(np.array([*constants(engine).values()]).tobytes()))
    pick, seen, scores = random.Random(len(clocks)), Counter[str](), []
    for estimate, kernel in zip(clocks, plans.kernels(), strict=True):
        scores.append(np.log(estimate) + 0.04 * seen[kernel] + pick.gauss(0, 0.015))
        seen[kernel] += 1
    count = int(np.clip(8000 * CLOCKS_PER_MICROSECOND / clocks[0], 14, 40))
    likely = np.argsort(scores)[: 4 * count].tolist()
    return sorted({*likely[:count], *pick.choices(likely, k=count // 10)})


def time_plans(job: Job, engine: str) -> dict[str, Any]:
    contest = job[0](job[1], engine, 120)
    plans = contest.function._plans(*contest.inputs(contest.weights[0]), **contest.options)
    plans.keep(worth_timing(plans, engine))
    peers = contest.peers()
    expected = contest.check(peers)
    graphs = {name: contest.capture(peer, apart=True) for name, peer in peers.items()}
    for place, name in enumerate(plans.names()):
        plans.force(place)
        contest.check({name: contest.ours}, expected)
        graphs[name] = contest.capture(contest.ours, apart=True)
    times = {name: np.median(rounds) for name, rounds in contest.time(graphs, True, 3).items()}
    peer = min(times.pop(name) for name in peers)
    return {"contest": job[0].__name__, "gemm": job[1], "peer": peer, "times": times}


def measure(file: Path, engine: str) -> None:
    compile_kernels(engine)
    end = time.monotonic() + SECONDS[engine]
    with file.open("w", buffering=1) as lines:
        for job in jobs(engine):
            if time.monotonic() < end:
                print(json.dumps(time_plans(job, engine)), file=lines)
                torch.cuda.empty_cache()  # A capture cannot free the memory of earlier graphs.


def block_of(engine: str) -> re.Match[str]:
    found = re.search(rf"(?<=k{engine.title()}Costs = {{\n)[^}}]*", HEADER.read_text())
    assert found
    return found


@functools.cache
def constants(engine: str) -> dict[str, float]:
    fields = re.findall(r"\.(\w+) = (.+),", block_of(engine)[0])
    return {name: float(value) for name, value in fields}


class Layer(NamedTuple):
    group: str
    plans: Any
    # The logarithms of the measured clocks: of each plan, and of the fastest peer.
    measured: np.ndarray
    peer: float
    untuned: np.ndarray

    def estimated(self, logarithms: np.ndarray) -> np.ndarray:
        return np.log(np.frombuffer(self.plans.estimate(np.exp(logarithms).tobytes())))


def read(file: Path, engine: str) -> Iterator[Layer]:
    contests = {contest.__name__: contest for contest, _ in jobs(engine)}
    for line in map(json.loads, file.read_text().splitlines()):
        gemm, times = Gemm(*line["gemm"]), line["times"]
        plans = list_plans((contests[line["contest"]], gemm), engine)
        plans.keep([place for place, name in enumerate(plans.names()) if name in times])
        clocks = CLOCKS_PER_MICROSECOND * np.array([line["peer"], *map(times.get, plans.names())])
        untuned = np.array([not plans.needs_tuning(place) for place in range(len(clocks) - 1)])
        if untuned.any():
            peer, *measured = np.log(clocks)
            yield Layer(f"{line['contest']}, {gemm.kind}", plans, np.array(measured), peer, untuned)


def residuals(logarithms: np.ndarray, layers: list[Layer], start: np.ndarray) -> np.ndarray:
    """What counts is the order of a layer's fastest plans, so their common error weighs little."""
    parts = [0.01 * (logarithms - start)]
    for layer in layers:
        estimated, lost = layer.estimated(logarithms), layer.measured - layer.measured.min()
        weights = np.exp(-lost / 0.15) * np.where(layer.untuned, 1, 0.4) + 0.02
        weights /= weights.sum()
        errors = estimated - layer.measured
        common = weights @ errors
        # What the planner loses if it chooses with a little noise.
        chances = np.exp((estimated[layer.untuned].min() - estimated[layer.untuned]) / 0.01)
        regret = chances @ (lost[layer.untuned] - lost[layer.untuned].min()) / chances.sum()
        softened = (errors - common) / (1 + ((errors - common) / 0.05) ** 2) ** 0.25
        parts += [np.sqrt(weights) * softened, [0.1 * common, 0.2 * np.sqrt(regret + 0.003)]]
    return np.concatenate(parts)


def summarize(layers: list[Layer], logarithms: np.ndarray) -> None:
    for group in sorted({layer.group for layer in layers}):
        chosen, best = np.exp(
            [
                [
                    x.peer - x.measured[x.untuned][x.estimated(logarithms)[x.untuned].argmin()],
                    x.peer - x.measured.min(),
                ]
                for x in layers
                if x.group == group
            ]
        ).T
        print(
            f"{group}: {gemms.geometric_mean(chosen):.3f} of the peer, with "
            f"{(chosen < 0.95).sum()} of {len(chosen)} under 0.95 and the worst at "
            f"{chosen.min():.2f}. The fastest plans give {gemms.geometric_mean(best):.3f}."
        )


def solve(file: Path, engine: str) -> None:
    layers, start = list(read(file, engine)), np.log([*constants(engine).values()])
    found = scipy.optimize.least_squares(residuals, start, args=(layers, start), max_nfev=25).x
    summarize(layers, found)
    values = zip(constants(engine), np.exp(found), strict=True)
    lines = "".join(f"    .{name} = {value:.3g},\n" for name, value in values)
    block = block_of(engine)
    HEADER.write_text(block.string[: block.start()] + lines + block.string[block.end() :])


if __name__ == "__main__":
    steps = {"measure": measure, "solve": solve}
    if len(sys.argv) != 4 or sys.argv[1] not in steps or sys.argv[3] not in SECONDS:
        sys.exit(__doc__)
    steps[sys.argv[1]](Path(sys.argv[2]), sys.argv[3])
