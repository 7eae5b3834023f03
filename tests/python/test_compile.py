import codecs
import pickle
import threading
import time

import pytest

import kernlet as kl

EMPTY = "__global__ void k() {}"


def compiled(source, name="k", arch="sm_90a", **options):
    return kl.Kernel(source, name, **options).compile(arch=arch)


def test_what_a_compiled_kernel_tells():
    source = """
    namespace ns {
    template <class T, int N> __global__ void sum(const T* __restrict__ x, T* out, size_t n) {
      int unused;
      __shared__ T tile[N];
      tile[threadIdx.x] = x[n];
      __syncthreads();
      *out = tile[1];
    }}"""
    kernel = compiled(source, "ns::sum<float, 256>")
    assert (kernel.name, kernel.arch, kernel.source) == ("ns::sum<float, 256>", "sm_90a", source)
    assert kernel.signature == ("const float*", "float*", "unsigned long")
    assert kernel.binary.startswith(b"\x7fELF")
    assert kernel.shared_bytes == 1024
    assert 0 < kernel.registers < 64
    assert "unused" in kernel.log
    assert "ptxas" not in kernel.log


@pytest.mark.parametrize(
    "source",
    [
        'extern "C" __global__ void k(int* x) {}',
        "static __global__ void k(int* x) {}",
        "namespace { __global__ void k(int* x) {} }",
        "__global__ void k(int* x) {} // ends in a backslash \\",
        "#define T 1\n#define N 2\n#define size 3\n#define type 4\n__global__ void k(int* x) {}",
        "int twice(int v) { return 2 * v; } __global__ void k(int* x) { *x = twice(*x); }",
    ],
)
def test_ways_to_declare_a_kernel(source):
    kernel = compiled(source)
    assert (kernel.signature, kernel.log) == (("int*",), "")


def test_options_defines_and_include_folders(tmp_path):
    (tmp_path / "a.h").write_text("using Item = ITEM;")
    source = """
    #include <a.h>
    static_assert(N == 4 && ON && !OFF && HALF == 0.5 && __cplusplus == 201703L);
    __global__ void k(Item* x) {}"""
    defines = {"ITEM": "unsigned short", "N": 4, "ON": None, "OFF": False, "HALF": 0.5}
    for options in (
        {"include_dirs": [tmp_path], "options": ["-std=c++17", "--use_fast_math"]},
        {"include_dirs": str(tmp_path), "options": "--std=c++17"},
        {"options": ("-I", str(tmp_path), "-std=c++17")},
    ):
        assert compiled(source, defines=defines, **options).signature == ("unsigned short*",)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"options": ["-arch=sm_80"]}, "comes from the device"),
        ({"options": ["-rdc=true"]}, "linking"),
        ({"options": ["--no-such-flag"]}, "no-such-flag"),
        ({"options": ["--std=c++11"]}, "Drop the -std option"),
        ({"options": [3]}, "str"),
        ({"defines": ["A"]}, "dict"),
        ({"defines": {"A B": 1}}, "identifier"),
        ({"defines": {"A": [1]}}, "macro A"),
        ({"include_dirs": [3]}, "path"),
        ({"compiler": "gcc"}, "nvrtc"),
        ({"arch": "sm_80a"}, "sm_90a"),
        ({"arch": 90}, "sm_90a"),
        ({"name": ""}, "name"),
        ({"name": "k; int x"}, "name"),
    ],
)
def test_bad_options(options, words):
    with pytest.raises(kl.Error, match=words):
        compiled(EMPTY, **options)


def test_a_hopper_instruction_compiles_by_default(driver):
    kernel = kl.Kernel('__global__ void k() { asm volatile("wgmma.fence.sync.aligned;"); }', "k")
    kernel[1, 128]()
    assert driver.launch().device == 0
    with pytest.raises(kl.CompileError, match="(?s)sm_80.*wgmma"):
        kernel.configure(1, 128, device=1)()


def test_a_compile_error_is_at_the_users_own_line():
    source = "\n\n__global__ void k() {\n  oops = 1;\n}"
    with pytest.raises(
        kl.CompileError, match=r'kernel.cu\(4\): error: identifier "oops"'
    ) as caught:
        compiled(source)
    error = pickle.loads(pickle.dumps(caught.value))
    assert error.source == source
    assert "oops" in error.log
    assert "kernlet" not in str(error)


@pytest.mark.parametrize(
    ("source", "name", "words"),
    [
        (
            "__global__ void __launch_bounds__(32) scale() {}",
            "scael",
            "no kernel 'scael'.*declares scale",
        ),
        ("namespace a { __global__ void k() {} }", "b::k", "no kernel 'b::k'"),
        ("__device__ void k() {}", "k", "Declare it __global__"),
        ("__global__ void k() { if (true) {", "k", r'expected a "}"'),
        ("#include <absent.h>\n" + EMPTY, "k", "(?s)absent.h.*include_dirs"),
        ("#include <cupy/complex.cuh>\n" + EMPTY, "k", "include <cuda/std/complex>"),
        ("__global__ void k(kernlet::View<float, 1>) {}", "k", "add #include <kernlet/view.cuh>"),
    ],
)
def test_compile_errors_name_the_cause(source, name, words):
    with pytest.raises(kl.CompileError, match=words):
        compiled(source, name)


ENCODINGS = {
    "bom": lambda text: codecs.BOM_UTF8 + text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "no-break spaces": lambda text: text.replace(" ", "\xa0").encode(),
    "latin-1": lambda text: text.encode("latin-1"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_files_as_people_save_them(tmp_path, monkeypatch, encoding):
    folder = tmp_path / "mes noyaux é"
    main = '// café\n#include "types.h"\n#include "sub/types.h"\n__global__ void k(A* a, B* b) {}\n'
    files = {
        "k é.cu": main,
        "types.h": "#pragma once\n// é\n#define F \\\n  float\nstruct Once {};\nusing A = F;\n",
        "sub/types.h": '#include "../types.h" // é\n#include "more.h"\n',
        "sub/more.h": "using B = int;",
        "bad.cu": "// é\n\n__global__ void k() { oops; } // é\n",
    }
    (folder / "sub").mkdir(parents=True)
    for name, text in files.items():
        (folder / name).write_bytes(ENCODINGS[encoding](text))
    monkeypatch.chdir(folder)
    kernel = kl.Kernel.from_file("k é.cu", "k")
    monkeypatch.chdir(tmp_path)
    assert kernel.compile(arch="sm_90a").signature == ("float*", "int*")
    assert kernel.compile(arch="sm_90a").source == main
    with pytest.raises(kl.CompileError, match=r"noyaux é/bad.cu\(3\)"):
        kl.Kernel.from_file(folder / "bad.cu", "k").compile(arch="sm_90a")


def test_files_that_are_no_source(tmp_path):
    (tmp_path / "k.cubin").write_bytes(b"\x7fELF\0")
    for name, words in (("missing.cu", "No such file"), ("", "directory"), ("k.cubin", "NUL")):
        with pytest.raises(kl.ArgumentValueError, match=words):
            kl.Kernel.from_file(tmp_path / name, "k")
    with pytest.raises(kl.ArgumentTypeError, match="from_file"):
        kl.Kernel(tmp_path / "k.cu", "k")


def test_compiling_releases_the_gil():
    thread = threading.Thread(target=compiled, args=("#include <type_traits>\n" + EMPTY,))
    ticks = 0
    thread.start()
    while thread.is_alive():
        time.sleep(0.001)
        ticks += 1
    assert ticks > 20


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(
    ("before", "literal", "size"),
    [
        ("", '"a\xa0b"', 5),
        ("// it's\n/* \" */\xa0", '"\\"\xa0"', 4),
        ("int n = 1'000;\xa0char c = '\"';\xa0", 'R"x()"\xa0)x"', 5),
    ],
)
def test_a_string_literal_keeps_its_bytes(tmp_path, encoding, before, literal, size):
    source = f"__global__ void k() {{\n{before}static_assert(sizeof({literal})\xa0== {size}); }}"
    (tmp_path / "k.cu").write_bytes(source.encode(encoding))
    assert literal in kl.Kernel.from_file(tmp_path / "k.cu", "k").compile(arch="sm_90a").source


def test_a_source_that_only_starts_as_utf_16_is_refused():
    with pytest.raises(kl.ArgumentValueError, match="not UTF-16 from byte 4"):
        kl.Kernel(b"\xff\xfea\0b", "k")


@pytest.mark.parametrize(
    ("arch", "compiler"), [("sm_90a", "nvrtc"), ("sm_90a", "nvcc"), ("host", "nvrtc")]
)
def test_a_path_with_a_newline(tmp_path, arch, compiler):
    folder = tmp_path / 'a\nb "c"'
    folder.mkdir()
    (folder / "type.h").write_text("using T = short;")
    (folder / "k\n.cu").write_text('#include "type.h"\n__global__ void k(T) {}')
    kernel = kl.Kernel.from_file(folder / "k\n.cu", "k", compiler=compiler)
    assert kernel.compile(arch=arch).signature == ("short",)


@pytest.mark.parametrize("arch", ["sm_90a", "host"])
@pytest.mark.parametrize(
    "before",
    ["", "#include <cuda_runtime.h>\n", "__device__ void cudaGridDependencySynchronize() {}\n"],
)
def test_the_functions_of_a_programmatic_launch(arch, before):
    body = "cudaGridDependencySynchronize(); cudaTriggerProgrammaticLaunchCompletion();"
    assert compiled(f"{before}__global__ void k(int) {{ {body} }}", arch=arch).signature == ("int",)
