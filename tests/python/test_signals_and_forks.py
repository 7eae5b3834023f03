"""Signals, forks and the exit, while kernlet is at work."""

import os
import subprocess
import sys
import textwrap

import pytest

from support import run_python

SLOW = """
import os, signal, threading, time, kernlet as kl
def slow(compiler="nvrtc"):
    source = "#include <cub/cub.cuh>\\n__global__ void k() {}"
    kl.Kernel(source, "k", compiler=compiler).compile(arch="sm_90a")
"""


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_the_programs_handler_gets_a_signal_in_the_first_compile(name):
    code = f"""
        signal.signal(signal.{name}, signal.default_int_handler)
        threading.Timer(0.4, os.kill, (os.getpid(), signal.{name})).start()
        try:
            slow()
            time.sleep(30)
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert run_python(SLOW + textwrap.dedent(code), KERNLET_CACHE_SIZE=0) == "interrupted\n"


def test_a_blocking_read_can_be_interrupted_after_a_compile():
    code = """
        kl.Kernel("__global__ void k() {}", "k").compile(arch="sm_90a")
        threading.Timer(0.1, signal.pthread_kill, (threading.get_ident(), signal.SIGINT)).start()
        signal.alarm(20)
        try:
            os.read(os.pipe()[0], 1)
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert run_python(SLOW + textwrap.dedent(code), KERNLET_CACHE_SIZE=0) == "interrupted\n"


@pytest.mark.parametrize(("compiler", "delay"), [("nvrtc", 0.05), ("nvrtc", 0.6), ("nvcc", 1)])
def test_a_daemon_thread_may_be_compiling_at_exit(tmp_path, compiler, delay):
    code = f"""
        def forever():
            while True:
                slow({compiler!r})
        threading.Thread(target=forever, daemon=True).start()
        time.sleep({delay})
    """
    done = subprocess.run(
        [sys.executable, "-c", SLOW + textwrap.dedent(code)],
        env={**os.environ, "KERNLET_CACHE_SIZE": "0", "TMPDIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr, list(tmp_path.iterdir())) == (0, "", [])


@pytest.mark.parametrize(
    "work", ["step(x)", "kl.gemm.matmul(x, x)", "kl.Kernel(source, 'add').compile(arch='sm_80')"]
)
def test_a_child_can_do_what_another_thread_did_at_the_fork(work):
    code = f"""
        import os, signal, threading, warnings, numpy as np, kernlet as kl
        warnings.simplefilter("ignore", DeprecationWarning)
        source = "__global__ void add(float* x) {{ x[threadIdx.x] += 1; }}"
        add, x = kl.Kernel(source, "add"), np.zeros((8, 8), "f4")
        step = kl.sequence(lambda x: [add[1, 64](x) for _ in range(50)] and None)
        def forever():
            while True:
                {work}
        threading.Thread(target=forever, daemon=True).start()
        statuses = set()
        for _ in range(10):
            if (child := os.fork()) == 0:
                signal.alarm(60)
                {work}
                os._exit(0)
            statuses.add(os.waitpid(child, 0)[1])
        print(statuses)
    """
    assert run_python(code) == "{0}\n"


@pytest.mark.parametrize("barrier", ["", "__syncthreads();"])
def test_ctrl_c_stops_a_launch_on_the_cpu_between_blocks(barrier):
    code = f"""
        import numpy as np
        source = '''__global__ void k(int* counts, long long nanoseconds) {{
          if (threadIdx.x == 0) atomicAdd(counts, 1);
          for (long long start = clock64(); clock64() - start < nanoseconds;) {{}}
          {barrier}
          if (threadIdx.x == 1) atomicAdd(counts + 1, 1); }}'''
        kernel, counts, other = kl.Kernel(source, "k"), np.zeros(2, "i4"), np.zeros(2, "i4")
        kernel[1, 2](other, 0)
        def handler(*_):
            kernel[9, 2](other, 0)
            raise KeyboardInterrupt
        signal.signal(signal.SIGINT, handler)
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            kernel[10**9, 2](counts, 10**6)
        except KeyboardInterrupt:
            kernel[90, 2](other, 0)
            print(0 < counts[0] == counts[1], *other)
    """
    assert run_python(SLOW + textwrap.dedent(code)) == "True 100 100\n"
