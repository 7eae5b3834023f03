"""python -m benchmarks [SECTION ...]"""

import importlib
import os
import sys

SECTIONS = ("launch", "dispatch", "cpu", "compile", "scalars")
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

for section in sys.argv[1:] or SECTIONS:
    if section not in SECTIONS:
        sys.exit(f"There is no benchmark '{section}'. Choose from: {', '.join(SECTIONS)}.")
    importlib.import_module(f"benchmarks.{section}").main()
