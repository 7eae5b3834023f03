"""python -m benchmarks [SECTION ...]"""

import importlib
import sys

SECTIONS = ("launch", "compile")

for section in sys.argv[1:] or SECTIONS:
    if section not in SECTIONS:
        sys.exit(f"There is no benchmark '{section}'. Choose from: {', '.join(SECTIONS)}.")
    importlib.import_module(f"benchmarks.{section}").main()
