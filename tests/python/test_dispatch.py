import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import kernlet as kl
from support.arrays import cupy_array, torch_array
from support.producers import Interface

AXPY = "template <class T> __global__ void k(T a, const T* x, T* y, int n) {}"
f32, f64, f16, i32, i64 = (np.zeros(2, t) for t in ("f4", "f8", "f2", "i4", "i8"))


def chosen(source, *arguments, name="k", given=None):
    kernel = kl.Kernel(source, name)
    if given is not None:
        kernel = kernel.specialize(*given)
    return kernel.compile(*arguments, arch="sm_90a").name


def test_each_variant_is_compiled_once(driver):
    launch = kl.Kernel(AXPY, "k")[1, 1]
    cases = {"float32": struct.pack("f", 2), "float64": struct.pack("d", 2), "bfloat16": b"\0\x40"}
    for repeat, make in enumerate([torch_array, torch_array, cupy_array]):
        for dtype, expected in cases.items():
            launch([2.0, 2, kl.Int8(2)][repeat], make(4, dtype), make(4, dtype), 4)
            *loads, call = driver.calls("load", "launch")
            assert (len(loads), call.parameters[0]) == (repeat == 0, expected)


def test_a_warm_variant_still_checks_everything(driver):
    launch, memory = kl.Kernel(AXPY, "k")[1, 1], kl.empty(8, "float32")
    fixed = Interface(memory, data=(memory.ptr, True))
    launch(1, memory, memory, 4)
    launch(1, fixed, memory, 4)
    assert len(driver.calls("launch")) == 2
    for x, y, words in [
        (fixed, fixed, "read-only"),
        (memory, cupy_array(4)[::2], "C-contiguous"),
        (Interface(memory, data=(memory.ptr + 1, False)), memory, "aligned"),
        (memory, cupy_array(4, gpu=1), "GPU 1"),
        (memory, cupy_array(4, "int32"), "conflict"),
    ]:
        with pytest.raises(kl.Error, match=words):
            launch(1, x, y, 4)
    assert not driver.calls("launch")


def test_threads_that_meet_a_new_variant_compile_it_once(driver):
    launch, x = kl.Kernel(AXPY, "k")[1, 1], cupy_array(4, "int16")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: launch(1, x, x, 4), range(8)))
    assert [call.name for call in driver.calls("load", "launch")] == ["load"] + ["launch"] * 8


def test_long_calls_that_differ_past_the_key_are_told_apart(driver):
    middle = "".join(f"int a{i}, " for i in range(63))
    launch = kl.Kernel(f"template <class A, class B> __global__ void k(A, {middle}B) {{}}", "k")[
        1, 1
    ]
    launch(1, *range(63), 1.0)
    first = driver.launch().symbol
    launch(1, *range(63), 1)
    assert driver.launch().symbol != first


@pytest.mark.parametrize(
    ("dtype", "name"),
    [
        ("bool", "bool"),
        ("int8", "signed char"),
        ("uint16", "unsigned short"),
        ("int64", "long long"),
        ("float16", "__half"),
        ("complex128", "cuda::std::complex<double>"),
        ("float8_e4m3fn", "__nv_fp8_e4m3"),
        ("float8_e5m2", "__nv_fp8_e5m2"),
        ("float4_e2m1fn_x2", "__nv_fp4x2_e2m1"),
    ],
)
def test_dtypes_and_their_headers(dtype, name):
    source = "template <class T> __global__ void k(T* x) { x[0] = x[1]; }"
    assert chosen(source, torch_array(2, dtype)) == f"k<{name}>"


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        ((True, False), "bool"),
        ((True, 1), "int"),
        ((1, 2**31), "long long"),
        ((2**40, 0.5), "float"),
        ((kl.Float16(1), 0.5), "__half"),
        ((1, np.float64(1)), "double"),
        ((kl.Uint8(1), np.uint8(1)), "unsigned char"),
        ((f32, f32), "float*"),
    ],
)
def test_scalars_decide_where_no_array_does(arguments, name):
    assert chosen("template <class T> __global__ void k(T, T) {}", *arguments) == f"k<{name}>"


CONCEPTS = """
template <class T> concept Real = T(0.5) != T(0);
template <class T> concept Whole = requires(T x) { x % x; };
template <bool> struct If {};
template <> struct If<true> { using type = int; };
template <class T> struct Sum { using type = T; };
template <> struct Sum<int> { using type = long long; };
template <class T> struct Only;
template <> struct Only<float> { using type = double; };
template <class T> struct Strict { static_assert(sizeof(T) == 8); using type = T; };
"""


@pytest.mark.parametrize(
    ("declaration", "arguments", "name"),
    [
        ("template <class A, class B> void k(B*, const A*)", (f32, i32), "k<int, float>"),
        ("template <class T> void k(T, T*)", (kl.Float64(1), f32), "k<float>"),
        ("template <class T> void k(T*, T*)", (None, f64), "k<double>"),
        ("template <class T, int N = 4, class Acc = double> void k(T*)", (f32,), "k<float>"),
        ("template <class T, class Acc = float> void k(T*)", (i32,), "k<int>"),
        ("template <class T, class U = T> void k(T*, U*)", (f32, i32), "k<float, int>"),
        ("template <class T = double> void k(T*)", (None,), "k<>"),
        ("template <int N = 2> void k(float*)", (f32,), "k<>"),
        ("void k(auto* x, auto n)", (f64, 1), "k<double, int>"),
        ("template <class... Ts> void k(int, Ts...)", (1, f32, 2.0), "k<float*, float>"),
        ("template <class... Ts> void k(Ts*...)", (i32,) * 20, f"k<{', '.join(['int'] * 20)}>"),
        ("template <class T> void k(kernlet::View<const T, 1>)", (f16,), "k<__half>"),
        ("template <Real T> void k(T, T*, int)", (1, f64, 2), "k<double>"),
        ("template <Real T = float> void k(T)", (kl.Float64(1),), "k<double>"),
        ("template <Real T, Whole I> void k(T*, I)", (f32, 2**40), "k<float, long long>"),
        ("template <class T, Whole I = int> void k(T*, I*)", (f32, i64), "k<float, long long>"),
        ("template <class T, If<sizeof(T) == 8>::type = 0> void k(T*)", (i64,), "k<long long>"),
        ("template <class T> void k(typename Sum<T>::type*, T*)", (i64, i32), "k<int>"),
        ("template <class T> void k(typename Only<T>::type*, T*)", (f64, f32), "k<float>"),
        ("template <class T> void k(typename Strict<T>::type*, int)", (f64, 1), "k<double>"),
    ],
)
def test_ways_to_write_a_template(declaration, arguments, name):
    kernel = declaration.replace("void k", "__global__ void k")
    source = f"#include <kernlet/view.cuh>\n{CONCEPTS} namespace ns {{ {kernel} {{}} }}"
    assert chosen(source, *arguments, name="ns::k") == f"ns::{name}"


@pytest.mark.parametrize(
    ("declaration", "arguments", "signature"),
    [
        (
            "<class T, int B = 8, class S = float> void k(T*, S, int)",
            (f64, kl.Float64(1), np.int8(1)),
            "double* double int",
        ),
        ("<class T, int B = 8, class S = double> void k(T*, S)", (f32, 1.0), "float* double"),
        (
            "<class T, class A = float, class U = T> void k(T, T*, U*)",
            (kl.Float16(1), f16, f64),
            "__half __half* double*",
        ),
        (
            "<class T, class A = double, class I = int> void k(T*, I*, bool)",
            (f32, f64, True),
            "float* double* bool",
        ),
    ],
)
def test_parameters_behind_a_default_follow_the_call(declaration, arguments, signature):
    kernel = kl.Kernel(f"template {declaration.replace('void', '__global__ void')} {{}}", "k")
    assert kernel.compile(*arguments, arch="sm_90a").signature == tuple(signature.split())


def test_a_template_of_complex_numbers():
    source = "#include <complex>\ntemplate <class T> __global__ void k(std::complex<T>*, T) {}"
    assert chosen(source, np.zeros(1, "complex128"), 1.0) == "k<double>"


def test_overloads_that_constraints_tell_apart():
    source = f"""{CONCEPTS}
    template <Real T> __global__ void k(T*) {{}}
    template <Whole T> __global__ void k(T*, int) {{}}"""
    assert (chosen(source, f32), chosen(source, i32, 1)) == ("k<float>", "k<int>")


def test_a_plain_overload_beats_the_template_as_in_cpp():
    source = """
    template <class T> __global__ void k(T*) { static_assert(sizeof(T) == 8); }
    __global__ void k(float*) {}"""
    kernel = kl.Kernel(source, "k")
    assert kernel.compile(f32, arch="sm_90a").symbol == "_Z1kPf"
    assert kernel.compile(f64, arch="sm_90a").symbol == "_Z1kIdEvPT_"


def test_an_overloaded_name_is_refused_with_the_remedy():
    source = "__global__ void k(float*, int) {} __global__ void k(double*, int) {}"
    with pytest.raises(kl.ArgumentTypeError, match=r'(?s)overloaded.*"k\(float\*, int\)"'):
        chosen(source, f32, 1)
    assert kl.Kernel(source, "k(double*, int)").compile(arch="sm_90a").symbol == "_Z1kPdi"
    with pytest.raises(kl.CompileError, match="does not pick one kernel"):
        chosen(source, name="k(int*)")


TILED = "template <class T, int N, bool On, class U> __global__ void k(T*, U*) {}"


def test_specialize():
    for dtype in (kl.Float16, np.float16, torch.float16, "float16", "__half"):
        assert chosen(TILED, given=(dtype, np.int64(-4), True, "int")) == "k<__half, -4, true, int>"
    assert chosen(TILED, f32, i32, given=(kl.auto, 8, False)) == "k<float, 8, false, int>"
    assert chosen(TILED, f32, i32, name="k<float, 8, true>") == "k<float, 8, true, int>"
    assert chosen(TILED, given=("half", 1, True, "int64_t")) == "k<half, 1, true, int64_t>"
    partial = kl.Kernel(TILED, "k").specialize(kl.auto, 8)
    assert partial.name == "k<auto, 8>"
    assert (
        partial.specialize(float, True, int).compile(arch="sm_80").name == "k<float, 8, true, int>"
    )


def test_parameters_after_those_given_still_follow_the_call():
    source = "template <int N, class T = float> __global__ void k(T*) {}"
    assert (chosen(source, f64, given=[2]), chosen(source, given=[2])) == ("k<2, double>", "k<2>")
    pack = "template <int N, class... Ts> __global__ void k(int* x, Ts... v) { *x = (v + ...); }"
    assert chosen(pack, i32, 1, 2, given=[2]) == "k<2, int, int>"


def test_a_specialised_kernel_checks_and_is_compiled_once(driver):
    kernel, x = kl.Kernel(AXPY, "k"), cupy_array(4)
    for _ in range(3):
        kernel.specialize(kl.Float32)[1, 1](1, x, x, 4)
    assert len(driver.calls("load")) == 1
    with pytest.raises(TypeError, match=r"k<double>, argument 2 of 4: expected const double\*"):
        kernel.specialize("double")[1, 1](1, x, x, 4)


@pytest.mark.parametrize(
    ("source", "arguments", "given", "words"),
    [
        (
            AXPY,
            (1, f32, f64, 2),
            None,
            "conflict.*argument 2 is a float32.*argument 3 is a float64",
        ),
        (AXPY, (f32, f32, f32, 2), None, "Argument 1 is taken by value"),
        (AXPY, (kl.Int8(1), 5, f32, 2), None, "argument 2 of 4: expected const float"),
        (AXPY, (0.5, i32, i32, 2), None, "argument 1 of 4: expected int"),
        (AXPY, (1, f32, f32), None, "takes 4 arguments, got 3"),
        (AXPY, (), None, "specialize"),
        (AXPY, (1, "x", f32, 2), None, "argument 2 of 4: got a str"),
        (AXPY, (1, f32, f32, 2), [0.5], "Expected a template argument"),
        (AXPY, (1, f32, f32, 2), ["flaot"], "does not declare 'flaot'"),
        (AXPY, (1, f32, f32, 2), ["float", 3], "specialize|arguments"),
        (TILED, (f32, f32), None, r"specialize\(kernlet.auto, 256\)"),
        ("template <class T> __global__ void k(T*) {}", (None,), None, "cannot be deduced"),
        ("template <class T, class A> __global__ void k(T*) {}", (f32,), None, "cannot be deduced"),
        (
            "template <class T> __global__ void k(T, T) {}",
            (np.int8(1), np.int16(1)),
            None,
            "conflict",
        ),
        (CONCEPTS + "template <Whole T> __global__ void k(T*) {}", (f32,), None, "no template arg"),
        (
            "template <class T> __global__ void k(T* x) {\n*x %= 2; }",
            (f32,),
            None,
            r"kernel.cu\(2\)",
        ),
        (
            "template <class T> __global__ void k(T*) {\nint; oops }",
            (f32,),
            None,
            r"kernel.cu\(2\)",
        ),
        ("__global__ void k(float*) {}", (f32,), [kl.auto], "template"),
        ("__global__ void k(float*) {}", (f32,), ["float"], "template"),
    ],
)
def test_calls_that_cannot_be_deduced(source, arguments, given, words):
    with pytest.raises(kl.Error, match=f"(?s){words}"):
        chosen(source, *arguments, given=given)


@pytest.mark.parametrize(
    ("declaration", "arguments", "signature"),
    [
        ("<class T, class S = double> void k(T*, S)", (f32, 0.1), "float* double"),
        ("<class S = double, class T> void k(T*, S)", (f32, 0.1), "float* double"),
        ("<class A, class B = double> void k(A, B, B)", (0.1, 0.1, 1), "float double double"),
        ("<class T, class S = float> void k(T*, S)", (f32, 0.1), "float* float"),
        ("<class T, class S = double> void k(T*, S)", (f32, np.float32(1)), "float* float"),
        ("<class T, class S> void k(T*, S)", (f32, 0.1), "float* float"),
        ("<class T, class S> void k(T*, S)", (f64, 0.1), "double* double"),
        ("<class S> void k(double*, S)", (f64, 0.1), "double* double"),
        (
            "<std::floating_point T, std::floating_point S> void k(T*, S)",
            (f64, 0.1),
            "double* double",
        ),
        ("<class T, std::floating_point S = double> void k(T*, S)", (f32, 0.1), "float* double"),
        ("<class T, std::floating_point S> void k(T*, S)", (f32, 0.1), "float* float"),
    ],
)
def test_when_a_python_float_is_a_double(declaration, arguments, signature):
    source = "template " + declaration.replace("void", "__global__ void") + " {}"
    kernel = kl.Kernel("#include <concepts>\n" * ("std::" in source) + source, "k")
    assert " ".join(kernel.compile(*arguments, arch="sm_90a").signature) == signature


def test_a_python_float_keeps_its_bits_on_the_cpu():
    kernel = kl.Kernel(
        """namespace ns { template <class T, int N, class S = double>
        __global__ void k(T* x, S v) { *x = v == 0.1; } }""",
        "ns::k",
    )
    x = np.zeros(1, "f4")
    kernel.specialize(kl.auto, 1)[1, 1](x, 0.1)
    assert x[0] == 1
