"""python -m support.cache_faults SCENARIO NUMBER..., with tests/faults preloaded. Prints JSON."""

import ctypes
import itertools
import json
import os
import signal
import sys
import time
import warnings
from pathlib import Path

import kernlet as kl
from support.cache import build, numbered

faults = ctypes.CDLL(None)


def start(fault, first, every, writes_only=False, numbers=(4,), gate=None):
    """Builds kernels in a child, under a fault."""
    reading, writing = os.pipe()
    if child := os.fork():
        os.close(writing)
        return child, reading
    if gate:
        os.close(gate[1])
        os.read(gate[0], 1)
    faults.arm_faults(fault, first, every, writes_only)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        right = all(build(numbered(n))[0].shared_bytes == n for n in numbers)
    report = {"right": right, "compiles": kl.cache.stats().compiles, "steps": faults.steps_taken()}
    os.write(writing, json.dumps(report | {"warnings": [str(w.message) for w in caught]}).encode())
    os._exit(0)


def finish(child, reading):
    """Nothing if it was killed."""
    with open(reading) as pipe:
        text = pipe.read()
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == (0 if text else -signal.SIGKILL)
    return json.loads(text or "null")


def each_step(fault):
    """The fault strikes each step of a write in turn. Two healthy processes follow."""
    root, rounds = Path(os.environ["KERNLET_CACHE_DIR"]), []
    for step in itertools.count():
        os.environ["KERNLET_CACHE_DIR"] = str(root / str(step))
        struck = finish(*start(fault, step, 0))
        if struck and struck["steps"] <= step:
            return rounds
        began = time.monotonic()
        after = [finish(*start(0, 0, 0)) for _ in range(2)]
        rounds.append({"struck": struck, "after": after, "seconds": time.monotonic() - began})


def always(fault):
    return finish(*start(fault, 0, 1, writes_only=True, numbers=(4, 8, 12)))


def race(count, kernels, *errors):
    gate, numbers = os.pipe(), range(4, 4 * kernels + 1, 4)
    errors = itertools.cycle(errors or [0])
    children = [start(next(errors), i % 7, 7, numbers=numbers, gate=gate) for i in range(count)]
    os.close(gate[1])
    return [finish(*child) for child in children]


if __name__ == "__main__":
    ctypes.CDLL(kl._core._toolchain()[1])  # Once, for all the children.
    print(json.dumps(globals()[sys.argv[1]](*map(int, sys.argv[2:]))))
