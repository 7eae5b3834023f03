"""What makes a kernel compile again, and what does not."""

import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

import kernlet as kl
from support import run_python
from support.cache import build

pytestmark = pytest.mark.usefixtures("cache")
USE = "\n__global__ void k(VALUE) {}"


def save(folder, **headers):
    for name, text in headers.items():
        path = folder / (name.replace("__", "/") + ".h")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")


def outcome(source, arch="sm_90a", **options):
    """The type that VALUE stood for, and the compiler runs."""
    compiled, compiles = build(kl.Kernel(source + USE, "k", **options), arch=arch)
    return compiled.signature[0], compiles


def test_each_part_of_the_request_counts():
    source = (
        "#ifndef ARG\n#define ARG int\n#endif\n__global__ void k(ARG) {} __global__ void j() {}"
    )
    cases = [
        (source, "k", {}, "sm_90a"),
        (source + " ", "k", {}, "sm_90a"),
        (source, "j", {}, "sm_90a"),
        (source, "k", {}, "sm_90"),
        (source, "k", {"options": ["--use_fast_math"]}, "sm_90a"),
        (source, "k", {"options": ["-DARG=long"]}, "sm_90a"),
        (source, "k", {"defines": {"ARG": "float"}}, "sm_90a"),
        (source, "k", {}, "host"),
    ]
    cold, warm = (
        [build(kl.Kernel(text, name, **options), arch=arch) for text, name, options, arch in cases]
        for _ in range(2)
    )
    assert [compiles for _, compiles in cold + warm] == [1] * 8 + [0] * 8
    for (first, _), (second, _) in zip(cold, warm, strict=True):
        for field in ("binary", "signature", "symbol", "arch", "registers", "log", "source"):
            assert getattr(first, field) == getattr(second, field)


@pytest.mark.parametrize("arch", ["sm_90a", "host"])
def test_headers_count_by_contents_at_any_depth(tmp_path, arch):
    old, new = tmp_path / "old place", tmp_path / "new"
    save(old, a="#include <sub/b.h>", sub__b='#include "../sub/c.h"', sub__c="#define VALUE int")
    source, inner = '#include "a.h"', old / "sub/c.h"
    assert outcome(source, arch, include_dirs=[old]) == ("int", 1)

    before = inner.stat()
    inner.write_text(inner.read_text())
    os.utime(old / "a.h", (0, 0))
    shutil.copytree(old, new)
    assert outcome(source, arch, include_dirs=[new]) == ("int", 0)

    inner.write_text("#define VALUE char")  # The same size, and the same time.
    os.utime(inner, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert outcome(source, arch, include_dirs=[old]) == ("char", 1)
    assert outcome(source, arch, include_dirs=[new]) == ("int", 0)


@pytest.mark.parametrize(
    ("source", "shadow"),
    [
        ("#include <x.h>", "first/x.h"),
        ("#include <sub/quoting.h>", "second/sub/x.h"),
        ('#if __has_include("y.h")\n#include "y.h"\n#else\n#include <x.h>\n#endif', "second/y.h"),
        ("#include <cuda_fp16.h>\n#ifndef VALUE\n#include <x.h>\n#endif", "first/cuda_fp16.hpp"),
        ("#include <cstdint>\n#ifndef VALUE\n#include <x.h>\n#endif", "first/cuda/std/cstdint"),
    ],
)
def test_a_header_that_shadows_another(tmp_path, source, shadow):
    folders = [tmp_path / "first", tmp_path / "second"]
    save(folders[1], x="#define VALUE int", sub__quoting='#include "x.h"')
    assert outcome(source, include_dirs=folders) == ("int", 1)
    (tmp_path / shadow).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / shadow).write_text("#define VALUE char\n")
    # CUDA's header finds its own companion first.
    assert outcome(source, include_dirs=folders) == ("int" if "fp16" in shadow else "char", 1)


def test_a_header_that_shadows_one_of_the_systems(tmp_path):
    source = "#include <iso646.h>\n#include <climits>\n#ifndef VALUE\n#define VALUE int\n#endif"
    assert outcome(source, "host", include_dirs=[tmp_path / "mine"]) == ("int", 1)
    save(tmp_path / "mine", bits__posix2_lim="#define VALUE char")
    assert outcome(source, "host", include_dirs=[tmp_path / "mine"]) == ("char", 1)


@pytest.mark.parametrize(
    ("source", "options"),
    [
        ('#define H "sub/impl_1.h"\n#include H', []),
        ("#include H", ["-D", "H=<sub/impl_1.h>"]),
        ("#define H(x) <sub/x>\n#include H(impl_1.h)", []),
        (
            "#define S(x) #x\n#define X(x) S(x)\n#define J(a, b) a ## b\n#define C(a, b) J(a, b)\n"
            "#include X(sub/C(impl_, N).h)",
            ["-DN=1"],
        ),
        ("/* a */ # /* b */ inc\\\nlude /* c\n */ <sub/impl_1.h> // d", []),
        ('%:include "sub/impl_1.h"', []),
        ("\f#include <sub/impl_1.h>", []),
        ("#include <marked.h>", []),
        ("", ["--pre-include=sub/impl_1.h"]),
        ("", ["-include", "{folder}/sub/impl_1.h"]),
        ('#include "{folder}/sub/impl_1.h"', []),
    ],
)
def test_every_way_to_include(tmp_path, source, options):
    folder = tmp_path / "headers"
    source, options = source.format(folder=folder), [o.format(folder=folder) for o in options]
    save(folder, sub__impl_1="#define VALUE int")
    (folder / "marked.h").write_text("#include <sub/impl_1.h>\r\n", encoding="utf-16")
    results = [outcome(source, options=options, include_dirs=[folder]) for _ in range(2)]
    save(folder, sub__impl_1="#define VALUE char")
    results.append(outcome(source, options=options, include_dirs=[folder]))
    assert results == [("int", 1), ("int", 0), ("char", 1)]


def test_an_include_that_cannot_be_told_is_never_cached(tmp_path):
    save(tmp_path, **{"900": "#define VALUE int"})
    source = "#define S(x) #x\n#define X(x) S(x)\n#define F(x) X(x.h)\n#include F(__CUDA_ARCH__)"
    with pytest.warns(RuntimeWarning, match=r"F\(__CUDA_ARCH__\).*#if"):
        assert outcome(source, include_dirs=[tmp_path]) == ("int", 1)
    assert outcome(source, include_dirs=[tmp_path]) == ("int", 1)
    with pytest.raises(kl.ArgumentValueError, match="cannot be saved"):
        pickle.dumps(kl.Kernel(source.replace("__CUDA_ARCH__", "__cplusplus"), "k"))


@pytest.mark.parametrize("option", ["-pch", "--pch", "--use-pch=x", "--options-file=x"])
def test_options_that_hide_what_is_read_are_refused(option):
    with pytest.raises(kl.ArgumentValueError, match="the cache could not tell"):
        kl.Kernel(USE, "k", options=[option])


def test_an_object_never_mixes_two_versions_of_a_header(tmp_path):
    save(tmp_path, x="#define VALUE float")
    module = kl.Module("#include <x.h>\n__device__ VALUE g;" + USE, ["k"], include_dirs=[tmp_path])
    module.compile(arch="host")
    save(tmp_path, x="#define VALUE int")
    for use in (lambda: module.set_global("g", 5, device="cpu"), lambda: pickle.dumps(module)):
        with pytest.raises(kl.ArgumentValueError, match="has changed.*new Kernel or Module"):
            use()


def test_the_working_folder_is_not_searched(tmp_path, monkeypatch):
    save(tmp_path, x="#define VALUE char", listed__x="#define VALUE int")
    monkeypatch.chdir(tmp_path)
    assert outcome('#include "x.h"', include_dirs=["listed"]) == ("int", 1)


def test_a_header_edited_during_the_compile_publishes_nothing(tmp_path, monkeypatch):
    save(tmp_path, x="#define VALUE int")
    wrapper = tmp_path / "bin/g++"
    wrapper.parent.mkdir()
    edit = f'[ -z "$EDIT" ] || echo "#define VALUE char" > {tmp_path}/x.h'
    wrapper.write_text(f'#!/bin/sh\n{edit}\nexec {shutil.which("g++")} "$@"\n')
    wrapper.chmod(0o755)
    monkeypatch.setenv("KERNLET_CXX", str(wrapper))
    monkeypatch.setenv("EDIT", "1")
    assert outcome("#include <x.h>", "host", include_dirs=[tmp_path]) == ("char", 1)
    monkeypatch.delenv("EDIT")
    save(tmp_path, x="#define VALUE int")
    assert outcome("#include <x.h>", "host", include_dirs=[tmp_path]) == ("int", 1)

    wrapper.write_text(wrapper.read_text() + "# Another release.\n")
    assert outcome("#include <x.h>", "host", include_dirs=[tmp_path]) == ("int", 1)


def test_the_toolkit_counts_by_contents_and_not_by_place(tmp_path):
    _, nvrtc, (include, _) = kl._core._toolchain()
    moved = tmp_path / "moved"
    shutil.copytree(include, moved / "include", copy_function=os.symlink)
    shutil.copytree(Path(nvrtc).parent, moved / "lib", copy_function=os.symlink)
    (tmp_path / "link").symlink_to(moved)
    code = """
        import kernlet as kl
        kl.Kernel("#include <cuda_fp16.h>\\n__global__ void k() {}", "k").compile(arch="sm_90a")
        print(*kl.cache.stats(), "libnvrtc" in open("/proc/self/maps").read())
    """
    assert run_python(code) == "1 0 True\n"
    assert run_python(code, KERNLET_CUDA_HOME=moved) == "0 1 False\n"
    assert run_python(code, KERNLET_CUDA_HOME=tmp_path / "link") == "0 1 False\n"

    for name in ("include/cuda_fp16.hpp", f"lib/{next(moved.glob('lib/*builtins.so.13*')).name}"):
        changed = (moved / name).read_bytes() + b"\n"
        (moved / name).unlink()
        (moved / name).write_bytes(changed)
        assert run_python(code, KERNLET_CUDA_HOME=moved) == "1 0 True\n"


@pytest.mark.parametrize(
    "source",
    [
        "template <class A, class B> __global__ void k(const A*, B*) {}",
        "template <class A, class B> requires (sizeof(A) == 4) __global__ void k(A*, B*) {}",
        # Asking about this one makes the compiler fail, and that is an answer too.
        "template <class T> struct Of { static_assert(sizeof(T) >= 4); using type = int; };"
        "template <class A, class B, class = typename Of<A>::type> __global__ void k(A*, B*) {}",
    ],
)
def test_a_second_process_deduces_with_no_compiler_run(source):
    code = f"""
        import kernlet as kl, numpy as np
        kernel = kl.Kernel({source!r}, "k")
        print(kernel.compile(np.ones(1, "f"), np.ones(1, "d"), arch="sm_90a").name[:15])
        print(kl.cache.stats().compiles > 0)
    """
    assert run_python(code) == "k<float, double\nTrue\n"
    assert run_python(code) == "k<float, double\nFalse\n"


def test_a_failed_compile_publishes_nothing():
    for source in (
        "__global__ void k() { oops; }",
        "template <class T> __global__ void k(oops) {}",
    ):
        with pytest.raises(kl.CompileError, match=r"kernel\.cu\(1\)"):
            build(kl.Kernel(source, "k"))
    assert kl.cache.entries() == []

    kernel = kl.Kernel("template <class T> __global__ void k(T* x) { *x %= 2; }", "k")
    with pytest.raises(kl.CompileError):
        build(kernel, np.ones(1, np.float32))
    build(kernel, np.ones(1, np.int32))
    assert {entry.label for entry in kl.cache.entries()} == {"k for sm_90a", "k<int> for sm_90a"}


def test_a_kernel_from_the_cache_runs_and_has_its_own_variables():
    source = "__device__ int count; __global__ void k(int* x) { *x = ++count; }"
    x = np.zeros(1, np.int32)
    for _ in range(2):
        kl.Kernel(source, "k")[1, 1](x)
        assert x[0] == 1
    assert len(kl.cache.entries()) == 1


@pytest.mark.parametrize("line", ['#include "a%:b.h"', "%: /* */ include <a%:b.h>"])
def test_a_digraph_in_a_headers_name_is_part_of_it(tmp_path, line):
    for value in ("int", "float"):
        (tmp_path / "a%:b.h").write_text(f"#define VALUE {value}")
        assert outcome(line, include_dirs=[tmp_path]) == (value, 1)


def test_a_macro_of_many_continued_lines():
    macro = "#define MANY(x) \\\n" + "x /**/ ## y \\\n" * 100_000 + "\n#define VALUE int"
    assert [outcome(macro), outcome(macro)] == [("int", 1), ("int", 0)]
