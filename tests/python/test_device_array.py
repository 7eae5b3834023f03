import ml_dtypes
import numpy as np
import pytest
import torch

import kernlet as kl
from support import dlpack

RECORD = np.dtype([("a", "i1"), ("b", "f8")], align=True)


@pytest.mark.parametrize(
    "array",
    [
        np.arange(6.0).reshape(2, 3),
        np.arange(24, dtype="int16").reshape(2, 3, 4).T[::-1, 1:],
        np.broadcast_to(np.float32(2), (2, 2)),
        np.array(7, "uint8"),
        np.empty((0, 3), "complex64"),
        np.array([1.5, -2], ml_dtypes.bfloat16),
        np.array([(1, 2.5)], RECORD),
    ],
)
def test_a_round_trip(driver, array):
    stored = kl.to_device(array)
    assert (stored.shape, stored.dtype, stored.nbytes) == (array.shape, array.dtype, array.nbytes)
    np.testing.assert_array_equal(stored.to_numpy(), array, strict=True)
    np.testing.assert_array_equal(kl.to_device(stored).to_numpy(), array, strict=True)


def test_a_torch_tensor_is_copied(driver):
    assert kl.to_device(torch.tensor([[1, 2], [3, 4]]).T).to_numpy().tolist() == [[1, 3], [2, 4]]


@pytest.mark.parametrize("dtype", ["float16", "f2", np.float16, np.dtype("f2"), torch.float16])
def test_dtypes_in_any_spelling(driver, dtype):
    array = kl.empty(3, dtype, device=1)
    assert (array.dtype, array.shape, len(array), array.device) == (np.float16, (3,), 3, 1)


@pytest.mark.parametrize(
    ("make_array", "words"),
    [
        (lambda: kl.empty(-1, "float32"), "negative"),
        (lambda: kl.empty(2.5, "float32"), "integers"),
        (lambda: kl.empty((2**40, 2**40), "float32"), r"2\^63"),
        (lambda: kl.empty((1,) * 9, "float32"), "8 axes"),
        (lambda: kl.empty(2**31, "float32"), "CUDA_ERROR_OUT_OF_MEMORY"),
        (lambda: kl.empty(1, "flaot"), "dtype"),
        (lambda: kl.empty(1, None), "dtype"),
        (lambda: kl.empty(1, object), "dtype"),
        (lambda: kl.empty(1, "float32", device="cpu"), "host"),
        (lambda: kl.to_device([1, 2]), "numpy.asarray"),
        (lambda: kl.to_device(np.array(["a"])), "<U1"),
        (lambda: kl.to_device(np.ones(2, ">f4")), "byte order"),
        (lambda: kl.to_device(np.ma.array([1, 2], mask=[0, 1])), "mask"),
        (lambda: np.asarray(kl.empty(1, "float32")), "to_numpy"),
    ],
)
def test_bad_input(driver, make_array, words):
    with pytest.raises(kl.Error, match=words):
        make_array()


def test_the_array_interface(driver):
    array = kl.empty((2, 3), "int32")
    assert array.__cuda_array_interface__ == {
        "version": 3,
        "shape": (2, 3),
        "typestr": "<i4",
        "descr": [("", "<i4")],
        "data": (array.ptr, False),
        "strides": None,
        "stream": 1,
    }
    assert not hasattr(kl.empty(1, "bfloat16"), "__cuda_array_interface__")


@pytest.mark.parametrize(
    ("options", "name", "struct"),
    [
        ({}, b"dltensor", dlpack.Managed),
        ({"max_version": (1, 0)}, b"dltensor_versioned", dlpack.Versioned),
    ],
)
def test_a_capsule_shares_the_memory_until_it_goes(driver, options, name, struct):
    before, stream = driver.live_allocations(), driver.new_stream(1)
    array = kl.empty((2, 3), "bfloat16", device=1)
    capsule, address = array.__dlpack__(stream=stream, **options), array.ptr
    assert array.__dlpack_device__() == (2, 1)
    assert driver.order() == [(stream, 0)]
    del array
    tensor = struct.from_address(dlpack.capsule_pointer(capsule, name)).tensor
    assert (tensor.data, tensor.device_id, tensor.code, tensor.bits) == (address, 1, 4, 16)
    assert (tensor.shape[:2], tensor.strides[:2]) == ([2, 3], [3, 1])
    assert driver.live_allocations() == before + 1
    del capsule
    assert driver.live_allocations() == before


def test_what_dlpack_cannot_export(driver):
    with pytest.raises(BufferError, match="structured"):
        kl.empty(1, RECORD).__dlpack__()
    with pytest.raises(BufferError, match="own GPU"):
        kl.empty(1, "int8").__dlpack__(dl_device=(1, 0))
