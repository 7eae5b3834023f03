"""python -m benchmarks [SECTION ...]"""

import importlib
import os
import sys
import tempfile

SECTIONS = (
    "launch",
    "dispatch",
    "sequence",
    "applications",
    "hopper",
    "inductor",
    "ampere",
    "cutlass",
    "training",
    "experts",
    "packed",
    "cpu",
    "checking",
    "compile",
    "cache",
    "scalars",
)
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
# Every first compile is cold, and pays for its entry.
cache = tempfile.TemporaryDirectory()
os.environ["KERNLET_CACHE_DIR"] = cache.name

for section in sys.argv[1:] or SECTIONS:
    if section not in SECTIONS:
        sys.exit(f"There is no benchmark '{section}'. Choose from: {', '.join(SECTIONS)}.")
    importlib.import_module(f"benchmarks.{section}").main()
