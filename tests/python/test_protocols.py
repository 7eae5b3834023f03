"""DLPack, the CUDA array interface, Numba and JAX."""

import random
import struct
import types

import jax.numpy as jnp
import numpy as np
import pytest

import kernlet as kl
from support.arrays import current_streams, torch_array
from support.driver import pointer_bytes
from support.kernels import taking
from support.producers import Interface, OldCapsules, VersionedCapsules

CAPSULES = pytest.mark.parametrize("producer", [OldCapsules, VersionedCapsules])


@pytest.fixture
def memory(driver):
    yield kl.empty(4096, "float32")
    driver.set_busy(False)
    kl.synchronize()


def numba_array(address, shape, strides, stream=0):
    """Numba's own class, filled in as its constructor would with a driver."""
    np.row_stack = np.vstack  # numba-cuda 0.30 needs it, and NumPy 2.5 dropped it.
    from cuda.bindings.driver import CUdeviceptr
    from numba.cuda.cudadrv import devicearray, driver

    array = devicearray.DeviceNDArray.__new__(devicearray.DeviceNDArray)
    pointer = driver.MemoryPointer(None, CUdeviceptr(address), 4)
    vars(array).update(shape=shape, strides=strides, dtype=np.dtype("f4"), stream=stream)
    array.gpu_data = driver.OwnedPointer(pointer) if len(shape) % 2 else pointer
    array.kept = pointer
    return array


def test_every_reader_agrees_on_random_layouts(driver, memory):
    generator, alive = random.Random(0), []
    for _ in range(300):
        shape = tuple(
            generator.choice([0, 1, 2, 2, 3, 3, 4]) for _ in range(generator.randint(0, 4))
        )
        dense = [int(np.prod(shape[i + 1 :])) for i in range(len(shape))]
        strides = [generator.choice([s, s, s, generator.randint(-9, 9)]) for s in dense]
        offset = 4 * generator.randint(200, 300)
        address, in_bytes = memory.ptr + offset, tuple(4 * s for s in strides)
        omit = strides == dense and generator.random() < 0.5
        arrays = [
            Interface(
                memory,
                shape=shape,
                strides=None if omit else in_bytes,
                data=(address, False),
                version=generator.choice([2, 3]),
            ),
            OldCapsules(memory.ptr, shape, None if omit else strides, byte_offset=offset),
            VersionedCapsules(address, shape, strides),
            numba_array(address, shape, in_bytes),
        ]
        alive += arrays
        contiguous = np.lib.stride_tricks.as_strided(
            np.zeros(1, "f4"), shape, in_bytes
        ).flags.c_contiguous
        expected = struct.pack(f"{1 + 2 * len(shape)}q", address, *shape, *strides)
        for array in arrays:
            taking(f"kernlet::View<float, {len(shape)}>")[1, 1](array)
            assert driver.launch().parameters[0][: len(expected)] == expected
            if contiguous:
                taking("float*")[1, 1](array)
                assert driver.launch().parameters == [pointer_bytes(address)]
            else:
                with pytest.raises(ValueError, match="C-contiguous"):
                    taking("float*")[1, 1](array)
    kl.synchronize()
    assert all(a.deleted == 2 for a in alive if isinstance(a, OldCapsules))


BROKEN = {
    "version": [None, "3", 4, -1, 3.0],
    "shape": [None, 4, (2.0,), ("2",), (None,), {2}],
    "strides": [4, (), (4, 4), (4.0,), "4"],
    "typestr": [None, 4, "", "float32", "<x4", b"<f4", "<f3"],
    "data": [
        None,
        0,
        (),
        (1,),
        (None, False),
        (-8, False),
        (2**64, False),
        (8, None),
        (1.0, False),
    ],
    "stream": [0, -1, 7, "1", 1.0, True],
}


def test_broken_interfaces_are_refused_by_name(driver, memory):
    generator = random.Random(0)
    for _ in range(500):
        names = generator.sample(sorted(BROKEN), generator.randint(1, 2))
        array = Interface(memory, **{name: generator.choice(BROKEN[name]) for name in names})
        if generator.random() < 0.2 and names[0] not in ("strides", "stream"):
            del array.__cuda_array_interface__[names[0]]
        with pytest.raises(kl.ArgumentValueError, match=f"malformed: '({'|'.join(names)})'"):
            taking("void*")[1, 1](array)
    assert not driver.calls("launch")


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        ({"mask": object()}, "mask"),
        ({"typestr": ">f4"}, "byte order"),
        ({"typestr": "|V4", "descr": [("a", ">f4")]}, "byte order"),
        ({"shape": (-1,)}, "negative"),
        ({"shape": (2**62, 4)}, r"2\^63"),
        ({"data": (0, False)}, "no storage"),
        ({"data": (np.zeros(1).ctypes.data, False)}, "not memory that a GPU can reach"),
    ],
)
def test_interfaces_that_cannot_be_used(memory, entries, words):
    with pytest.raises(kl.ArgumentValueError, match=f"(?s)argument 1 of 1.*{words}"):
        taking("void*")[1, 1](Interface(memory, **entries))


def test_the_interface_gives_the_device_and_the_stream(driver):
    memory, theirs, ours = (
        kl.empty(4, "float32", device=1),
        driver.new_stream(1),
        driver.new_stream(1),
    )
    array, empty = Interface(memory, stream=theirs), Interface(memory, shape=(0,), data=(0, False))
    kernel = taking("float*, float*")
    kernel[1, 1](empty, array)
    launch = driver.launch()
    assert (launch.device, launch.stream) == (1, theirs)
    both_ways = [(ours, theirs), ("launch", ours), (theirs, ours)]
    kernel.configure(1, 1, stream=ours)(array, array)
    assert driver.order() == both_ways
    current_streams["torch", 1] = ours
    kernel[1, 1](array, torch_array(4, gpu=1))
    assert driver.order() == both_ways


def test_numbas_stream_is_ordered(driver, memory):
    theirs = driver.new_stream(0)
    stream = types.SimpleNamespace(__cuda_stream__=lambda: (0, theirs))
    taking("float*, float*")[1, 1](numba_array(memory.ptr, (2,), (4,), stream), torch_array(2))
    assert driver.order() == [(0, theirs), ("launch", 0), (theirs, 0)]


@CAPSULES
def test_dlpack_gets_the_launchs_stream(driver, memory, producer):
    array, kernel = producer(memory.ptr, (4,)), taking("float*, float*")
    given, current = driver.new_stream(0), driver.new_stream(0)
    current_streams["torch", 0] = current
    kernel[1, 1](array, None)
    kernel.configure(1, 1, stream=given)(array, None)
    kernel[1, 1](array, torch_array(4))
    assert array.streams == [1, given, current]
    assert driver.order() == [("launch", 0), ("launch", given), ("launch", current)]
    kl.synchronize()


@CAPSULES
def test_a_deleter_runs_once_and_after_the_kernel(driver, memory, producer):
    array = producer(memory.ptr, (4,))
    driver.set_busy(True)
    taking("float*")[1, 1](array)
    taking("")[1, 1]()
    assert array.deleted == 0
    driver.set_busy(False)
    taking("")[1, 1]()
    assert array.deleted == 1
    with pytest.raises(TypeError):
        taking("int*")[1, 1](array)
    kl.synchronize()
    assert (array.deleted, driver.live_events()) == (2, 0)


@pytest.mark.parametrize(
    ("attributes", "fields", "words"),
    [
        ({"flags": 1}, {}, "read-only"),
        ({"flags": 2}, {}, "read-only"),
        ({"major": 2}, {}, "DLPack 2"),
        ({}, {"bits": 6}, "whole bytes"),
        ({}, {"ndim": -1}, "shape"),
        ({}, {"device_id": 1}, "different devices"),
        ({}, {"device_type": 10}, "neither a CUDA GPU"),
    ],
)
def test_capsules_that_cannot_be_used(memory, attributes, fields, words):
    array = VersionedCapsules(memory.ptr, (4,), **fields)
    vars(array).update(attributes)
    with pytest.raises(kl.ArgumentValueError, match=words):
        taking("float*")[1, 1](array)
    assert array.deleted == 1


def test_a_producers_errors():
    class Failing:
        @property
        def __cuda_array_interface__(self):
            raise self.error

    Failing.error = RuntimeError("no luck")
    with pytest.raises(kl.ArgumentTypeError, match="RuntimeError: no luck"):
        taking("float*")[1, 1](Failing())
    Failing.error = KeyboardInterrupt()
    with pytest.raises(KeyboardInterrupt):
        taking("float*")[1, 1](Failing())


def test_jax_arrays_are_read_only():
    x = jnp.array([1.5, -2], jnp.bfloat16)
    assert taking("const __nv_bfloat16*").compile(x, arch="sm_90a")
    with pytest.raises(ValueError, match="jax.Array .* read-only"):
        taking("__nv_bfloat16*").compile(x, arch="sm_90a")
    with pytest.raises(TypeError, match="bfloat16"):
        taking("const __half*").compile(x, arch="sm_90a")


def test_jaxs_fp4_is_packed_in_pairs(driver):
    x = jnp.array([[1, 2, 3, 4]], jnp.float4_e2m1fn)
    assert kl.to_device(x).to_numpy().tolist() == [[0x42, 0x65]]
    with pytest.raises(ValueError, match="even last axis"):
        kl.to_device(jnp.ones(3, jnp.float4_e2m1fn))


@pytest.mark.parametrize("producer", [OldCapsules, VersionedCapsules])
def test_managed_memory_is_on_the_gpu_that_the_driver_names(driver, producer):
    memory = kl.empty(4, "float32", device=1)
    managed = producer(memory.ptr, (4,), device=(13, 0))  # DLPack sets its device_id to 0.
    taking("float*, float*")[1, 1](managed, memory)
    assert driver.launch().device == 1
    kl.synchronize()
    assert managed.deleted == len(managed.streams)
