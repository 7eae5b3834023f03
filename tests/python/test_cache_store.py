"""The cache's folder: damage, permissions, size and settings."""

import os
import shutil
import stat
import warnings

import pytest

import kernlet as kl
from support import ROOT, run_python
from support.cache import build, files, numbered, with_version


def flip(data, index):
    return data[:index] + bytes([data[index] ^ 1]) + data[index + 1 :]


def test_a_damaged_entry_is_built_again(cache):
    build(numbered(8))
    (other,) = files(cache)
    build(numbered(4))
    (entry,) = set(files(cache)) - {other}
    whole = entry.read_bytes()
    assert with_version(whole, 1) == whole  # The checksum is BLAKE2b's.
    damaged = [b"", whole[:-1], whole[:40], whole + b"\0", bytes(len(whole)), other.read_bytes()]
    damaged += [flip(whole, index) for index in (0, 8, 20, len(whole) // 2, len(whole) - 1)]
    for data in [*damaged, with_version(whole, 2)]:
        entry.write_bytes(data)
        assert sorted(e.label for e in kl.cache.entries()) == ["", "k for sm_90a"]
        compiled, compiles = build(numbered(4))
        assert (compiled.shared_bytes, compiles) == (4, 1)
        assert build(numbered(4))[1] == 0
    for make in (os.mkdir, os.mkfifo):
        entry.unlink()
        make(entry)
        assert [build(numbered(4))[1] for _ in range(2)] == [1, 0]


def test_an_entry_of_format_1_opens(cache):
    shutil.copytree(ROOT / "tests/stored/cache_1", cache, copy_function=shutil.copyfile)
    for path in (cache, *cache.rglob("*")):
        path.chmod(0o700)
    assert [entry.label for entry in kl.cache.entries()] == ["k for sm_90a"]


def test_the_default_folder_is_private(tmp_path, monkeypatch):
    monkeypatch.delenv("KERNLET_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "xdg"))
    assert kl.cache.folder() == tmp_path / "xdg/kernlet"
    monkeypatch.delenv("XDG_CACHE_HOME")
    monkeypatch.setenv("HOME", str(tmp_path))
    build(numbered(4))
    made = [tmp_path / ".cache/kernlet", *tmp_path.glob(".cache/kernlet/**/*")]
    assert len(made) == 4
    assert all(path.stat().st_mode & 0o077 == 0 for path in made)


def test_a_shared_folder_passes_on_its_permissions(cache):
    cache.mkdir()
    cache.chmod(0o2770)
    previous = os.umask(0o077)
    try:
        build(numbered(4))
    finally:
        os.umask(previous)
    (entry,) = files(cache)
    assert stat.S_IMODE(entry.stat().st_mode) == 0o660
    assert stat.S_IMODE(entry.parent.stat().st_mode) == 0o2770


@pytest.mark.parametrize("mode", [0o777, 0o1777])
def test_a_folder_that_anyone_can_write_to_is_refused(cache, mode):
    build(numbered(4))
    cache.chmod(mode)
    kernel = numbered(4)
    with pytest.raises(kl.SetupError, match=f"{cache}.*anyone can write.*chmod o-w"):
        build(kernel)
    cache.chmod(0o755)
    assert build(kernel)[1] == 0


def test_an_entry_that_anyone_can_write_to_is_not_loaded(cache):
    build(numbered(4))
    files(cache)[0].chmod(0o666)
    assert [build(numbered(4))[1] for _ in range(2)] == [1, 0]


@pytest.mark.parametrize("place", ["/proc/kernlet", "/dev/null/kernlet", "/dev/null"])
def test_a_folder_that_cannot_be_made_warns_once(monkeypatch, place):
    monkeypatch.setenv("KERNLET_CACHE_DIR", place)
    with pytest.warns(RuntimeWarning, match=f"{place}.*KERNLET_CACHE_DIR") as caught:
        assert [build(numbered(n))[0].shared_bytes for n in (4, 8)] == [4, 8]
    assert len(caught) == 1


def test_a_warning_made_an_error_leaves_the_kernel_usable(monkeypatch):
    monkeypatch.setenv("KERNLET_CACHE_DIR", "/proc/strict")
    kernel = numbered(4)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with pytest.raises(RuntimeWarning):
            build(kernel)
        assert build(kernel)[0].shared_bytes == 4


def test_a_folder_removed_while_in_use(cache):
    build(numbered(4))
    shutil.rmtree(cache)
    assert [build(numbered(4))[1] for _ in range(2)] == [1, 0]


def test_the_least_recently_used_go_first(cache, monkeypatch):
    build(numbered(4))
    limit = files(cache)[0].stat().st_size * 9 // 2
    monkeypatch.setenv("KERNLET_CACHE_SIZE", str(limit))
    for number in range(8, 48, 4):
        build(numbered(number))
        assert sum(path.stat().st_size for path in files(cache)) <= limit
        assert build(numbered(4))[1] == 0
    assert [build(numbered(number))[1] for number in (44, 40, 8)] == [0, 0, 1]


def test_clearing_spares_other_files_and_sweeps_old_drafts(cache):
    build(numbered(4))
    (entry,) = files(cache)
    foreign = [cache / "notes.txt", entry.parent / "notes.txt", entry.with_suffix(".backup")]
    draft = entry.with_name(entry.name[:64] + ".draft0")
    for path in (*foreign, draft):
        path.touch()
        os.utime(path, (0, 0))
    assert kl.cache.clear() == 1
    assert {path for path in cache.rglob("*") if path.is_file()} == set(foreign)


def test_the_size_setting(cache, monkeypatch):
    sizes = {"": 2 << 30, "123": 123, "2k": 2048, "1.5 GiB": 3 << 29, "10MB": 10 << 20, "0": 0}
    for text, size in sizes.items():
        monkeypatch.setenv("KERNLET_CACHE_SIZE", text)
        assert kl.cache.size_limit() == size
    assert [build(numbered(4))[1] for _ in range(2)] == [1, 1]
    assert not cache.exists()
    for text in ("big", "-1", "3X", "nan", "G", "1e30"):
        monkeypatch.setenv("KERNLET_CACHE_SIZE", text)
        with pytest.raises(kl.SetupError, match=f"KERNLET_CACHE_SIZE={text} .*500M"):
            build(numbered(4))


def test_a_forked_child_counts_for_itself(cache):
    code = """
        import os, kernlet as kl
        make = lambda: kl.Kernel("__global__ void k() {}", "k").compile(arch="sm_80")
        make()
        if os.fork() == 0:
            make()
        else:
            os.wait()
        print(kl.cache.stats())
    """
    assert run_python(code) == "Stats(compiles=0, hits=1)\nStats(compiles=1, hits=0)\n"
