import enum
import fractions
import random
import struct

import ml_dtypes
import numpy as np
import pytest

import kernlet as kl
from support.kernels import taking

INTEGERS = {
    "signed char": np.int8,
    "unsigned char": np.uint8,
    "short": np.int16,
    "unsigned short": np.uint16,
    "int": np.int32,
    "unsigned": np.uint32,
    "long": np.int64,
    "long long": np.int64,
    "size_t": np.uint64,
}
FLOATS = {
    "float": np.float32,
    "double": np.float64,
    "__half": np.float16,
    "__nv_bfloat16": ml_dtypes.bfloat16,
    "__nv_fp8_e4m3": ml_dtypes.float8_e4m3fn,
    "__nv_fp8_e5m2": ml_dtypes.float8_e5m2,
    "cuda::std::complex<float>": np.complex64,
    "cuda::std::complex<double>": np.complex128,
}


def passed(driver, parameter, value, before=""):
    taking(parameter, before)[1, 1](value)
    return driver.launch().parameters[0]


@pytest.mark.parametrize(("parameter", "dtype"), INTEGERS.items())
def test_integers_fit_or_overflow(driver, parameter, dtype):
    low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    for value in (low, high, True, np.int8(5), np.uint64(100), np.True_):
        assert passed(driver, parameter, value) == dtype(value).tobytes()
    for value in (low - 1, high + 1, 2**64, -(2**200), 10**400):
        with pytest.raises(OverflowError, match=rf"argument 1 of 1.*{low} to {high}"):
            taking(parameter)[1, 1](value)
    assert not driver.calls("launch")


@pytest.mark.parametrize(("parameter", "dtype"), FLOATS.items())
def test_floats_take_any_number(driver, parameter, dtype):
    twos = [2.0, 2, np.float16(2), np.int64(2), ml_dtypes.bfloat16(2), np.longdouble(2)]
    for value in [*twos, fractions.Fraction(4, 2)]:
        assert passed(driver, parameter, value) == np.array(2.0, dtype).tobytes()
    generator = random.Random(0)
    for _ in range(200):
        value = float(np.float32(generator.uniform(-1, 1) * 2.0 ** generator.randint(-28, 8)))
        assert passed(driver, parameter, value) == np.array(value, dtype).tobytes()


def test_complex_keeps_both_parts(driver):
    assert passed(driver, "cuda::std::complex<float>", 1 - 2j) == struct.pack("ff", 1, -2)
    assert passed(driver, "cuda::std::complex<double>", np.complex64(3j)) == struct.pack("dd", 0, 3)


def test_large_integers_are_rounded_once(driver):
    just_over_a_tie = 2**100 + 2**76 + 1
    assert passed(driver, "float", just_over_a_tie) == struct.pack("f", 2**100 + 2**77)
    assert passed(driver, "float", -just_over_a_tie) == struct.pack("f", -(2**100) - 2**77)
    assert passed(driver, "float", just_over_a_tie - 1) == struct.pack("f", 2**100)
    assert passed(driver, "double", just_over_a_tie) == struct.pack("d", just_over_a_tie)
    with pytest.raises(kl.ArgumentOverflowError):
        taking("double")[1, 1](10**400)


def test_overflow_is_infinity_where_there_is_one(driver):
    assert passed(driver, "__half", -1e30) == np.float16("-inf").tobytes()
    with pytest.raises(OverflowError, match="-448 to 448"):
        taking("__nv_fp8_e4m3")[1, 1](1000.0)


def test_bools_and_enums(driver):
    assert passed(driver, "bool", True) == b"\1"
    assert passed(driver, "bool", 0) == b"\0"
    with pytest.raises(OverflowError, match="0 to 1"):
        taking("bool")[1, 1](2)
    mode = enum.IntEnum("Mode", {"FAST": 3}).FAST
    assert passed(driver, "Mode", mode, "enum class Mode : short { Fast = 3 };") == b"\3\0"


@pytest.mark.parametrize(
    ("parameter", "value", "words"),
    [
        ("int", 2.0, "expected int, got the float 2.0"),
        ("int", np.float32(2), "got the numpy.float32 2.0"),
        ("bool", 1.0, "True or False"),
        ("float", 1j, "real part"),
        ("float", "1", "got a str"),
        ("float", None, "got None"),
        ("long", np.timedelta64(1, "s"), "got a numpy.timedelta64"),
    ],
)
def test_other_kinds_are_refused(driver, parameter, value, words):
    with pytest.raises(kl.ArgumentTypeError, match=words):
        taking(parameter)[1, 1](value)
    assert not driver.calls("launch")
