"""Interleaved timing."""

import gc
import random
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

Key = TypeVar("Key", bound=Hashable)
# Makes that many calls, and gives the seconds they took.
Loop = Callable[[int], float]

BATCH = 400
SLOW = 15e-6  # Contenders that take longer for a call run a quarter of a batch, every fourth round.


def python_loop(statement: str, calls: Sequence[tuple[Any, ...]], **names: Any) -> Loop:
    """Runs a statement for each call, as a user would write it. Its values are a0, a1 and so on."""
    variables = "".join(f"a{i}, " for i in range(len(calls[0])))
    exec(f"def run(calls):\n  for {variables}in calls:\n    {statement}", names)

    def loop(count: int) -> float:
        batch = calls[:count]
        start = time.perf_counter()
        names["run"](batch)
        return time.perf_counter() - start

    return loop


def interleave(
    loops: Mapping[Key, Loop],
    rounds: int,
    settle: Callable[[], object] = lambda: None,
    slow: float = SLOW,
) -> dict[Key, np.ndarray]:
    """Microseconds per call in each round, or NaN. Each round runs the loops in a new order."""
    is_slow = {}
    for key, loop in loops.items():
        loop(BATCH // 4)
        settle()
        is_slow[key] = loop(BATCH // 4) / (BATCH // 4) > slow
    times = {key: np.full(rounds, np.nan) for key in loops}
    order, generator = list(loops), random.Random(0)
    gc.collect()
    gc.disable()
    try:
        for index in range(rounds):
            generator.shuffle(order)
            for key in order:
                if is_slow[key] and index % 4:
                    continue
                count = BATCH // 4 if is_slow[key] else BATCH
                settle()
                times[key][index] = loops[key](count) / count * 1e6
    finally:
        gc.enable()
    return times


def median(values: np.ndarray) -> float:
    return float(np.nanmedian(values))


def with_spread(values: np.ndarray, digits: int = 2) -> str:
    """The median, then the quartiles."""
    low, middle, high = np.nanpercentile(values, [25, 50, 75])
    if middle >= 10:
        digits = 1 if middle < 100 else 0
    return f"{middle:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"
