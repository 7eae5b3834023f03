"""Times GEMMs of any kind beside their peers, and sums up the ratios."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import torch

from benchmarks import report
from benchmarks.gemms import ROTATED_BYTES, ROUNDS, geometric_mean, stage

# Takes the number of a copy of the weights, and gives the result.
Contender = Callable[[int], torch.Tensor]
# A title, and the peer's time over ours.
Ratios = Iterator[tuple[str, float]]


def copies_of(used_bytes: int) -> int:
    """So many that the weights in use do not stay in L2."""
    return int(np.clip(-(-ROTATED_BYTES // used_bytes), 1, 16))


def require_close(found: torch.Tensor, expected: torch.Tensor, tolerance: float) -> None:
    error, size = (
        torch.linalg.vector_norm(x, dtype=torch.float32) for x in (found - expected, expected)
    )
    if not error <= tolerance * size:
        raise RuntimeError(f"The results of shape {tuple(expected.shape)} disagree")


def over(
    peers: Mapping[str, tuple[Contender, Any]],
    ours: Contender,
    copies: int,
    tolerance: float = 0.01,
) -> Ratios:
    """Each peer comes with the rows of its result that are no padding."""
    # On the capturing stream, where libraries must have made their workspaces.
    torch.cuda.synchronize()
    with torch.cuda.stream(stage().stream):
        for peer, rows in peers.values():
            require_close(ours(0), peer(0)[rows], tolerance)
    torch.cuda.synchronize()
    times = microseconds({"ours": ours} | {title: f for title, (f, _) in peers.items()}, copies)
    return ((title, float(np.median(times[title] / times["ours"]))) for title in peers)


def microseconds(contenders: Mapping[str, Contender], copies: int) -> dict[str, Any]:
    """Of one call in each round. Each contender must have run on the stage's stream."""
    calls = max(copies, 2)
    graphs = {
        name: stage().capture((functools.partial(f, i % copies) for i in range(calls)), apart=True)
        for name, f in contenders.items()
    }
    others = stage().small_kernels(calls)
    return {name: (each - others) / calls for name, each in stage().time(graphs, ROUNDS).items()}


def summary(titles: Iterable[str], cases: Iterable[tuple[str, Ratios]]) -> str:
    """A table with a row for each title. Each case has a name."""
    results: dict[str, list[tuple[float, str]]] = {title: [] for title in titles}
    for place, ratios in cases:
        for title, ratio in ratios:
            print(f"{ratio:.3f}  {title}: {place}", flush=True)
            results[title].append((ratio, place))
    rows = (
        [
            title,
            len(all_),
            f"{geometric_mean([x for x, _ in all_]):.3f}",
            "{:.2f} at {}".format(*min(all_)),
        ]
        for title, all_ in results.items()
    )
    return report.table(["", "Cases", "Geometric mean", "Worst"], rows)
