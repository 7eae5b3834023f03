import random
import sys
import weakref

import numpy as np
import pytest

import kernlet as kl
from support.arrays import address_of, cupy_array, torch_array
from support.driver import pointer_bytes
from support.kernels import taking

POINTEES = {
    "bool": "bool",
    "int8": "signed char",
    "uint8": "unsigned char",
    "int16": "short",
    "int32": "int",
    "uint32": "unsigned",
    "int64": "long long",
    "uint64": "unsigned long",
    "float16": "__half",
    "bfloat16": "__nv_bfloat16",
    "float32": "float",
    "float64": "double",
    "complex64": "cuda::std::complex<float>",
    "float8_e4m3fn": "__nv_fp8_e4m3",
    "float8_e5m2": "__nv_fp8_e5m2",
}


@pytest.mark.parametrize("wanted", POINTEES)
def test_a_pointer_takes_its_own_dtype_alone(driver, wanted):
    launch = taking(POINTEES[wanted] + "*")[1, 1]
    for dtype in POINTEES:
        array = torch_array(3, dtype)
        if dtype == wanted:
            launch(array)
            assert driver.launch().parameters == [pointer_bytes(array.data_ptr())]
        else:
            with pytest.raises(TypeError, match=f"got an? {dtype} .*\n.*to {wanted}"):
                launch(array)
        taking("void*")[1, 1](array)
        assert driver.launch()


def test_the_error_says_everything(driver):
    with pytest.raises(kl.ArgumentTypeError) as caught:
        taking("int, const float*")[1, 1](1, cupy_array(3, "float64"))
    assert str(caught.value) == (
        "k, argument 2 of 2: expected const float*, got a float64 cupy.ndarray of shape (3,).\n"
        "Convert it to float32, or pass kernlet.Pointer(x) to skip the check."
    )


def test_too_few_too_many_swapped_then_right(driver, make):
    launch, x = taking("float*, int")[1, 1], make(4)
    with pytest.raises(TypeError, match=r"k\(float\*, int\) takes 2 arguments, got 1"):
        launch(x)
    with pytest.raises(TypeError, match="takes 2 arguments, got 3"):
        launch(x, 4, 4)
    with pytest.raises(TypeError, match=r"(?s)argument 1 of 2.*the int 4.*order.*Pointer"):
        launch(4, x)
    with pytest.raises(TypeError, match="by position"):
        launch(x, n=4)
    launch(x, 4)
    assert driver.launch().parameters == [pointer_bytes(address_of(x)), b"\4\0\0\0"]


def test_layouts_agree_with_numpy(driver, make):
    generator, launch = random.Random(0), taking("float*")[1, 1]
    for _ in range(300):
        shape = tuple(generator.randint(1, 3) for _ in range(generator.randint(1, 10)))
        cuts = tuple(
            slice(generator.choice([0] * 9 + [1]), None, generator.choice([1] * 9 + [2]))
            for _ in shape
        )
        a, b = generator.randrange(len(shape)), generator.randrange(len(shape))
        array = make(shape)[cuts].swapaxes(a, b)
        if np.empty(shape, "float32")[cuts].swapaxes(a, b).flags.c_contiguous:
            launch(array)
            assert (
                driver.launch().parameters == [pointer_bytes(address_of(array))] or 0 in array.shape
            )
        else:
            with pytest.raises(ValueError, match="not C-contiguous"):
                launch(array)


def test_a_broadcast_view_is_refused(driver):
    with pytest.raises(ValueError, match=r"strides are \(0, 4\)"):
        taking("const float*")[1, 1](torch_array(3).expand(2, 3))


def test_vector_pointers_take_aligned_arrays_of_their_element(driver, make):
    x = make(16)
    taking("float4*")[1, 1](x[4:])
    assert driver.launch().parameters == [pointer_bytes(address_of(x) + 16)]
    with pytest.raises(ValueError, match="not aligned to 16 bytes"):
        taking("float4*")[1, 1](x[1:])
    with pytest.raises(TypeError, match="to int32"):
        taking("int2*")[1, 1](x)
    taking("__half2*, float2*")[1, 1](make(4, "float16"), make(4, "complex64"))
    assert driver.launch()


def test_struct_pointers_take_structured_arrays_of_that_size(driver):
    launch = taking("Pair*", "struct Pair { char a; double b; };")[1, 1]
    fields = [("a", "i1"), ("b", "f8")]
    launch(kl.empty(2, np.dtype(fields, align=True)))
    assert driver.launch()
    for dtype in (np.dtype(fields), "complex128"):
        with pytest.raises(TypeError, match="items of 16 bytes"):
            launch(kl.empty(2, dtype))


def test_read_only_arrays_need_const():
    x = np.zeros(3, "float32")
    x.flags.writeable = False
    assert taking("const float*").compile(x, arch="sm_90a").signature == ("const float*",)
    for parameter in ("float*", "void*"):
        with pytest.raises(ValueError, match="read-only"):
            taking(parameter).compile(x, arch="sm_90a")


def test_none_and_pointer(driver, make):
    x = make((2, 2), "int32", gpu=1)
    taking("float*, float*, float**")[1, 1](None, kl.Pointer(x), kl.Pointer(2**64 - 8))
    launch = driver.launch()
    assert launch.parameters == [pointer_bytes(a) for a in (0, address_of(x), 2**64 - 8)]
    assert launch.device == 1
    with pytest.raises(TypeError, match="No dtype describes"):
        taking("float**")[1, 1](make(2, "int64"))
    with pytest.raises(TypeError, match="got a Pointer"):
        taking("size_t")[1, 1](kl.Pointer(8))


@pytest.mark.parametrize("target", [-1, 2**64, 1.0, True, "x", [1]])
def test_pointer_refuses_other_things(target):
    with pytest.raises(kl.Error, match="Pointer"):
        kl.Pointer(target)


def test_no_argument_is_kept(driver, make):
    launch, x = taking("float*, int")[1, 1], make(4)
    references = sys.getrefcount(x)
    launch(x, 1)
    with pytest.raises(TypeError):
        launch(x, x)
    assert sys.getrefcount(x) == references
    alive = weakref.ref(x)
    del x
    assert alive() is None
