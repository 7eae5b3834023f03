import struct

import numpy as np
import pytest

import kernlet as kl
from support.arrays import cupy_array

SOURCE = """
#include <kernlet/view.cuh>
struct Pair { char a; double b; };
__constant__ float table[2][3];
__device__ int counter = 7;
__device__ float* target;
__device__ const int fixed = 1;
namespace ns { __device__ float2 origin; }
__device__ Pair pair;
extern "C" __global__ void plain(float* x, int n, double a) { *x = table[n][n] + fixed; }
template <class T> __global__ void typed(const T* x, kernlet::View<const T, 1> v, Pair p, T a) {}
__global__ void twice(int*) { ++counter; }
__global__ void twice(float4*) {}
"""
NAMES = ["plain", "typed<float>", "twice(int*)", "twice(float4*)"]


@pytest.fixture
def module(driver):
    return kl.Module(SOURCE, NAMES)


@pytest.fixture
def loaded(module, tmp_path):
    (tmp_path / "é.cubin").write_bytes(module["plain"].compile().binary)
    return kl.Module.load(tmp_path / "é.cubin")


def test_kernels_come_from_one_compile(driver, module):
    module["plain"][1, 1](None, 1, 2)
    module["twice( int * )"][1, 1](None)
    assert [call.name for call in driver.calls("load", "launch")] == ["load", "launch", "launch"]
    assert list(module) == list(module.names) == NAMES
    with pytest.raises(kl.Error, match="no kernel 'typed'.*typed<float>"):
        module["typed"]
    with pytest.raises(kl.Error, match="cannot be specialized"):
        module["plain"].specialize(1)
    with pytest.raises(kl.CompileError, match="all its arguments"):
        kl.Module(SOURCE, ["typed"])["typed"].compile()


def test_globals_have_their_types(module):
    assert module.get_global("counter") == 7
    table = np.arange(6, dtype="f4").reshape(2, 3)
    for value in (table, table.tolist(), table.tobytes()):
        module.set_global("table", np.zeros(6, "f4"))
        module.set_global("table", value)
        np.testing.assert_array_equal(module.get_global("table"), table, strict=True)
    module.set_global("ns::origin", (1, 2.5))
    assert module.get_global("ns::origin").tolist() == [1, 2.5]
    module.set_global("target", kl.Pointer(4096))
    assert module.get_global("target") == 4096
    module.set_global("pair", struct.pack("bd", 3, 0.5))
    assert module.get_global("pair", np.dtype("i1,f8", align=True)).item() == (3, 0.5)


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("table", np.zeros(6), "Convert it to float32"),
        ("table", np.zeros(5, "f4"), "has 24 bytes"),
        ("table", np.zeros((3, 2), "f4").T, "C-contiguous"),
        ("table", np.zeros((3, 2), "f4"), "shape"),
        ("table", [[1, 2], [3, 4, 5, 6]], "axis of 3"),
        ("table", 1.0, "all of it"),
        ("counter", 1.5, "expected int"),
        ("counter", 2**31, "range"),
        ("target", cupy_array(2), "Pointer"),
        ("fixed", 2, "const"),
        ("tabel", 1, "no .* variable 'tabel'"),
        ("plain", 1, "variable 'plain'"),
    ],
)
def test_bad_globals(module, name, value, words):
    with pytest.raises(kl.Error, match=words):
        module.set_global(name, value)


def test_a_global_reaches_devices_that_come_into_use_later(module):
    module.set_global("counter", 1)
    module["twice(int*)"][1, 1](cupy_array(1, "int32", gpu=1))
    assert module.get_global("counter") == 1
    module.set_global("counter", 2, device=1)
    assert [module.get_global("counter", device=i) for i in (0, 1)] == [1, 2]


def test_a_binary_with_only_sizes_demands_typed_scalars(driver, loaded):
    launch, x = loaded["plain"][1, 1], cupy_array(2)
    assert loaded["plain"].compile().signature == ("8 bytes", "4 bytes", "8 bytes")
    launch(x, kl.Int32(1), np.float64(2))
    assert driver.launch().parameters[1:] == [struct.pack("i", 1), struct.pack("d", 2)]
    for n in (1, kl.Int64(1), x):
        with pytest.raises(TypeError, match=r"(?s)argument 2 of 3.*typed scalar.*4 bytes"):
            launch(x, n, kl.Float64(2))


def test_a_binarys_cpp_symbols_give_types(driver, loaded):
    assert loaded.names == ("plain", "twice(float4*)", "twice(int*)", "typed<float>")
    kernel, x = loaded["typed<float>"], cupy_array(8)
    kernel[1, 1](x, x[::2], bytes(16), 2)
    assert driver.launch().parameters[3] == struct.pack("f", 2)
    with pytest.raises(TypeError, match=r"expected const float\*"):
        kernel[1, 1](cupy_array(2, "int32"), x, bytes(16), 2)
    with pytest.raises(ValueError, match="aligned to 16"):
        loaded["twice(float4*)"][1, 1](x[1:])


def test_a_binarys_globals(loaded):
    loaded.set_global("counter", kl.Int32(3))
    loaded.set_global("ns::origin", np.ones(2, "f4"))
    assert loaded.get_global("counter", "int32").tolist() == [3]
    assert loaded.get_global("ns::origin").tobytes() == struct.pack("2f", 1, 1)
    with pytest.raises(TypeError, match="typed scalar"):
        loaded.set_global("counter", 3)


def test_files_that_are_no_binary(module, tmp_path):
    cubin = module["plain"].compile().binary
    fatbin = struct.pack("IHHQ", 0xBA55ED50, 1, 16, 1000)
    for contents in (b"", SOURCE.encode(), cubin[:-1], cubin[:100], fatbin):
        (tmp_path / "k").write_bytes(contents)
        with pytest.raises(kl.ArgumentValueError, match="not a whole cubin"):
            kl.Module.load(tmp_path / "k")
