"""Making a typed scalar, beside CuTe DSL. It needs no GPU."""

import functools
import timeit
import warnings
from types import ModuleType

import cutlass
import numpy as np

import kernlet as kl
from benchmarks import report
from benchmarks.timing import Loop, interleave, median, with_spread

ROUNDS, REPEAT = 60, 25
THROUGH_NUMPY, CACHE_HIT = "int(np.array(5).astype(np.int32))", "cached(5)"
IN_RANGE = ("Int32(5)", "Int64(5)", "Float32(0.5)")
WRAPPING = {"Int32(past_32_bits)": "Int32(5)", "Int64(past_64_bits)": "Int64(5)"}
EIGHT = "[Int32(x) for x in eight]"


def loop(statement: str, library: ModuleType) -> Loop:
    names = {name: getattr(library, name) for name in ("Int32", "Int64", "Float32")}
    names |= {"np": np, "cached": functools.lru_cache(lambda x: x), "eight": list(range(8))}
    names |= {"past_32_bits": 2**40 + 5, "past_64_bits": 2**70 + 5}
    timer = timeit.Timer(statement, globals=names)
    return lambda count: timer.timeit(count * REPEAT) / REPEAT


def main() -> None:
    warnings.simplefilter("ignore")  # CuTe DSL warns of each value that wraps.
    statements = (*IN_RANGE, *WRAPPING, EIGHT)
    loops = {(s, kl): loop(s, kl) for s in (*statements, THROUGH_NUMPY, CACHE_HIT)}
    # CuTe DSL takes no integer past 64 bits.
    loops |= {(s, cutlass): loop(s, cutlass) for s in statements if "past_64" not in s}
    times = {key: 1e3 * values for key, values in interleave(loops, ROUNDS).items()}

    def ratio(statement: str, other: str) -> float:
        return median(times[statement, kl] / times[other, kl])

    rows = []
    for s in statements:
        note = ""
        if s in IN_RANGE:
            note = f"{ratio(s, THROUGH_NUMPY):.3f} of NumPy, {ratio(s, CACHE_HIT):.2f} of a hit"
        elif s in WRAPPING:
            note = f"{ratio(s, WRAPPING[s]):.2f} of one in range"
        peer = with_spread(times[s, cutlass]) if (s, cutlass) in times else "refused"
        rows.append([f"`{s}`", with_spread(times[s, kl]), peer, note])
    report.publish(
        "scalars",
        report.machine("numpy", "nvidia-cutlass-dsl"),
        report.table(["", "kernlet, ns", "CuTe DSL, ns", "Ratio"], rows),
        f"`{THROUGH_NUMPY}` takes {with_spread(times[THROUGH_NUMPY, kl])} ns, and an `lru_cache` "
        f"hit {with_spread(times[CACHE_HIT, kl])} ns.",
    )
