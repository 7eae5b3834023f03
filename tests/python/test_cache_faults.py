"""The cache under races, kills and failing file systems."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import kernlet as kl
from support import BUILD, ROOT, run
from support.cache import build, files, numbered

pytestmark = pytest.mark.usefixtures("cache")
KILL, LOSE_HALF = -1, -2


def scenario(name, *numbers, **variables):
    preload = BUILD / "tests/libfile_faults.so"
    command = (sys.executable, "-m", "support.cache_faults", name, *numbers)
    return json.loads(run(*command, cwd=ROOT / "tests", LD_PRELOAD=preload, **variables))


@pytest.mark.parametrize("fault", [KILL, errno.ENOSPC, errno.EIO, LOSE_HALF])
def test_a_fault_at_each_step_of_a_write(fault):
    rounds = scenario("each_step", fault)
    assert len(rounds) >= 12
    for one in rounds:
        if fault == KILL:
            assert one["struck"] is None
        else:
            assert one["struck"]["right"]
            assert len(one["struck"]["warnings"]) <= 1
        assert [(p["right"], p["warnings"]) for p in one["after"]] == [(True, [])] * 2
        assert one["after"][1]["compiles"] == 0
        assert one["seconds"] < 5
    assert {one["after"][0]["compiles"] for one in rounds} == {0, 1}


@pytest.mark.parametrize("error", [errno.ENOSPC, errno.EROFS, errno.EACCES, errno.EDQUOT])
def test_a_full_or_read_only_folder_warns_once_and_is_still_read(cache, error):
    build(numbered(4))
    before = files(cache)
    report = scenario("always", error)
    assert (report["right"], report["compiles"], files(cache)) == (True, 2, before)
    (warning,) = report["warnings"]
    assert str(cache) in warning


def test_sixteen_processes_compile_each_kernel_once(cache):
    reports = scenario("race", 16, 3)
    assert [(r["right"], r["warnings"]) for r in reports] == [(True, [])] * 16
    assert sum(report["compiles"] for report in reports) == len(files(cache)) == 3


def test_eight_processes_with_busy_and_not_found_errors():
    reports = scenario("race", 8, 2, errno.EBUSY, errno.ENOENT, errno.ESTALE)
    assert [(r["right"], r["warnings"]) for r in reports] == [(True, [])] * 8
    assert build(numbered(4))[1] == build(numbered(8))[1] == 0


def test_readers_survive_eviction(cache):
    build(numbered(4))
    limit = files(cache)[0].stat().st_size * 5 // 2
    reports = scenario("race", 4, 10, KERNLET_CACHE_SIZE=limit)
    assert [(r["right"], r["warnings"]) for r in reports] == [(True, [])] * 4
    assert sum(path.stat().st_size for path in files(cache)) <= limit


def test_threads_with_kernels_of_their_own_compile_once():
    before = kl.cache.stats()
    with ThreadPoolExecutor(8) as pool:
        sizes = set(pool.map(lambda _: build(numbered(4))[0].shared_bytes, range(8)))
    assert (sizes, kl.cache.stats()) == ({4}, (before.compiles + 1, before.hits + 7))


@pytest.fixture
def start_owner(cache, tmp_path, monkeypatch):
    """Starts a process whose compiler hangs, and gives it once it has claimed the entry."""
    wrapper, started = tmp_path / "bin/g++", []
    wrapper.parent.mkdir()
    hang = '[ -z "$HANG" ] || { echo $$ > "$HANG.new"; mv "$HANG.new" "$HANG"; exec sleep 100; }'
    wrapper.write_text(f'#!/bin/sh\n{hang}\nexec {shutil.which("g++")} "$@"\n')
    wrapper.chmod(0o755)
    monkeypatch.setenv("KERNLET_CXX", str(wrapper))

    def start(hanging=True):
        code = "from support.cache import *; print(flush=True); build(numbered(4), arch='host')"
        process = subprocess.Popen(
            [sys.executable, "-c", code],
            cwd=ROOT / "tests",
            env=os.environ | {"HANG": str(tmp_path / "pid") if hanging else ""},
            start_new_session=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        started.append(process)
        process.stdout.readline()
        while hanging and not (tmp_path / "pid").exists():
            time.sleep(0.01)
        return process

    yield start
    for process in started:
        subprocess.run(["sh", "-c", f"kill -9 -{process.pid} 2>/dev/null"], check=False)
        process.communicate()


@pytest.mark.parametrize("fate", ["killed", "compiler killed", "stopped"])
def test_a_dead_owner_blocks_no_one(start_owner, cache, tmp_path, fate):
    owner = start_owner()
    with ThreadPoolExecutor(2) as pool:
        before = kl.cache.stats().compiles
        waiters = [pool.submit(build, numbered(4), arch="host") for _ in range(2)]
        time.sleep(0.3)
        assert not any(waiter.done() for waiter in waiters)
        victim = int((tmp_path / "pid").read_text()) if fate == "compiler killed" else owner.pid
        os.kill(victim, signal.SIGSTOP if fate == "stopped" else signal.SIGKILL)
        assert [waiter.result(30)[0].signature for waiter in waiters] == [("int*",)] * 2
    assert kl.cache.stats().compiles - before == len(files(cache)) == 1


def test_a_slow_owner_is_waited_for_until_ctrl_c(start_owner):
    start_owner()
    waiter = start_owner(hanging=False)
    time.sleep(7)  # Longer than a silent owner is trusted.
    assert waiter.poll() is None
    waiter.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in waiter.communicate(timeout=10)[1]
