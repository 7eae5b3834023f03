"""Views, vectors, structs and tensor maps."""

import ctypes
import struct

import numpy as np
import pytest

import kernlet as kl
from support import run_python
from support.arrays import cupy_array, current_streams, torch_array
from support.kernels import taking
from support.producers import Interface

PAIR = "struct Pair { char a; double b; };"
PAIR_DTYPE = np.dtype([("a", "i1"), ("b", "f8")], align=True)


def words(data):
    return struct.unpack(f"{len(data) // 8}q", data)


def test_a_view_gets_sizes_and_strides(driver):
    x = cupy_array((2, 3, 4))[:, ::-1, ::2].T
    taking("kernlet::View<float, 3>")[1, 1](x)
    assert words(driver.launch().parameters[0]) == (x.data.ptr, 2, 3, 2, 2, -4, 12)
    y = torch_array(1).expand(2**40, 0)
    taking("kernlet::View<const float, 2>")[1, 1](y)
    assert words(driver.launch().parameters[0])[1:4] == (2**40, 0, 0)
    z = torch_array(())
    taking("kernlet::View<float, 0>")[1, 1](z)
    assert words(driver.launch().parameters[0])[0] == z.data_ptr()


def test_what_a_view_refuses(driver):
    launch, memory = taking("kernlet::View<float, 1>")[1, 1], kl.empty(8, "float32")
    for array, error, message in [
        (cupy_array(3, "int32"), TypeError, r"expected kernlet::View<float, 1>.*\n.*float32"),
        (cupy_array((3, 1)), TypeError, "of rank 1"),
        (None, TypeError, "got None"),
        (kl.Pointer(memory), TypeError, "got a Pointer"),
        (Interface(memory, data=(memory.ptr, True)), ValueError, "read-only"),
        (Interface(memory, shape=(2,), strides=(6,)), ValueError, "whole items"),
        (Interface(memory, shape=(2,), data=(memory.ptr + 2, False)), ValueError, "aligned to 4"),
    ]:
        with pytest.raises(error, match=message):
            launch(array)
    assert not driver.calls("launch")


def test_vectors(driver):
    launch = taking("char3, int2, float3, __half2, double2, dim3")[1, 1]
    launch((1, -2, 3), [4, np.int8(5)], (1, 2.5, kl.Float16(3)), (1, 2), 1 + 2j, (1, 2, 3))
    formats = [("3b", 1, -2, 3), ("2i", 4, 5), ("3f", 1, 2.5, 3), ("2e", 1, 2), ("2d", 1, 2)]
    assert driver.launch().parameters == [struct.pack(*f) for f in [*formats, ("3I", 1, 2, 3)]]


def test_what_vectors_refuse():
    endless = []
    endless.append(endless)
    for value in (1, (1,), (1, 2, 3), (1, 2.5), (1, "2"), (1, np.zeros(1)), endless):
        with pytest.raises(kl.Error, match="expected int2"):
            taking("int2")[1, 1](value)
    with pytest.raises(OverflowError, match="2147483648"):
        taking("int2")[1, 1]((0, 2**31))


def test_structs(driver):
    class Pair(ctypes.Structure):
        _fields_ = (("a", ctypes.c_int8), ("b", ctypes.c_double))

    expected, records = struct.pack("bd", 3, 0.5), np.zeros(2, PAIR_DTYPE)
    records[1] = (3, 0.5)
    for value in (Pair(3, 0.5), records[1], expected):
        taking("char, Pair", PAIR)[1, 1](1, value)
        assert driver.launch().parameters == [b"\1", expected]
    for value in (expected[:9], np.zeros(1, [("a", "i1"), ("b", "f8")])[0], (3, 0.5), 1j):
        with pytest.raises(TypeError, match="exactly 16 bytes"):
            taking("char, Pair", PAIR)[1, 1](1, value)
    swapped = type("Swapped", (ctypes.BigEndianStructure,), {"_fields_": Pair._fields_})
    with pytest.raises(ValueError, match="byte order"):
        taking("char, Pair", PAIR)[1, 1](1, swapped())
    with pytest.raises(ValueError, match="byte order"):
        taking("char, Pair", PAIR)[1, 1](1, records.astype(PAIR_DTYPE.newbyteorder())[0])


def test_a_struct_near_the_size_limit(driver):
    data = bytes(range(256)) * 125
    taking("Big", "struct Big { int a[8000]; };")[1, 1](data)
    assert driver.launch().parameters == [data]


def test_a_tensor_map_describes_its_array_and_brings_its_stream(driver):
    x, launch = torch_array((8, 64), "bfloat16")[:, :40], taking("CUtensorMap")[1, 1]
    tensor_map = kl.TensorMap(x, (4, 32), swizzle=64)
    stream = current_streams["torch", 0] = driver.new_stream(0)
    launch(tensor_map)
    call = driver.launch()
    assert (call.stream, call.parameters) == (stream, [bytes(tensor_map)])
    assert words(bytes(tensor_map))[:9] == (x.data_ptr(), 9, 2, 40, 0, 32, 8, 128, 4)
    x.t_()
    with pytest.raises(ValueError, match="new TensorMap"):
        launch(tensor_map)
    with pytest.raises(TypeError, match="Pass a kernlet.TensorMap"):
        launch(x)


@pytest.mark.parametrize(
    ("array", "box", "options", "message"),
    [
        (np.zeros((4, 4), "f4"), (4, 4), {}, "host"),
        (cupy_array((4, 4), gpu=1), (4, 4), {}, "capability 9.0"),
        (cupy_array((4, 4)).T, (4, 4), {}, "last axis"),
        (cupy_array((4, 5)), (4, 4), {}, "stride of 20"),
        (cupy_array(9)[1:], 4, {}, "aligned"),
        (cupy_array((4, 4)), 4, {}, "each axis"),
        (cupy_array((4, 4)), (4, 3), {}, "12 bytes"),
        (cupy_array((4, 4)), (257, 4), {}, "256"),
        (cupy_array(64), 16, {"swizzle": 32}, "at most the swizzle"),
        (cupy_array(64), 4, {"swizzle": 16}, "Choose from"),
        (cupy_array(64, "int32"), 4, {"fill_nan": True}, "NaN"),
        (cupy_array(64, "complex128"), 4, {}, "8 bytes"),
    ],
)
def test_bad_tensor_maps(array, box, options, message):
    with pytest.raises(kl.Error, match=message):
        kl.TensorMap(array, box, **options)


@pytest.mark.parametrize(("version", "bits"), [(13010, "0 1"), (13020, "1 1")])
def test_a_small_tensor_map_is_corrected_for_old_drivers(version, bits):
    code = """
        import kernlet as kl
        maps = (kl.TensorMap(kl.empty((rows, 64), "float32"), (8, 8)) for rows in (511, 512))
        print(*(bytes(m)[10] >> 5 & 1 for m in maps))
    """
    output = run_python(code, STAND_IN_DRIVER_VERSION=version, STAND_IN_MARKS_TENSORS_LARGE=1)
    assert output.strip() == bits


@pytest.mark.parametrize(
    ("instruction", "version"),
    [
        (
            "cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes "
            "[%1], [%0, {0}], [%1];",
            0,
        ),
        ("cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%0, {0}], [%1];", 2),
        ("cp.reduce.async.bulk.tensor.1d.global.shared::cta.add.bulk_group [%0, {0}], [%1];", 2),
    ],
)
def test_a_tensor_map_counts_as_written_by_a_kernel_that_stores(driver, instruction, version):
    kernel = kl.Kernel(
        f"""#include <cuda.h>
        __global__ void k(const __grid_constant__ CUtensorMap map) {{
          asm volatile("{instruction}" :: "l"(&map), "r"(threadIdx.x));
        }}""",
        "k",
    )
    x = torch_array(64)
    tensor_map = kl.TensorMap(x, 16)
    kernel[1, 1](tensor_map)
    kl.sequence(lambda: kernel[1, 1](tensor_map))()
    assert x._version == version
