"""What the Python test suites share."""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("KERNLET_TEST_BUILD", ROOT / "build/tests")).resolve()


def run(*command, cwd=None, **variables):
    """A command's output. A variable set to None is removed from its environment."""
    environment = {k: str(v) for k, v in {**os.environ, **variables}.items() if v is not None}
    done = subprocess.run(
        [str(word) for word in command], cwd=cwd, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_python(code, **variables):
    return run(sys.executable, "-c", textwrap.dedent(code), **variables)


def readme_example():
    return re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[1]


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
