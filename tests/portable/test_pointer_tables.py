"""Lists of arrays for pointers to pointers, and structured arrays for vector types."""

import ctypes

import numpy as np
import pytest
import torch

import kernlet as kl

firsts = kl.Kernel(
    """template <class T> __global__ void firsts(const T* const* xs, T* out) {
      out[blockIdx.x] = xs[blockIdx.x] ? *xs[blockIdx.x] : T(-1); }""",
    "firsts",
)
spread = kl.Kernel(
    "__global__ void spread(const float** xs, float* const* __restrict__ ys) "
    "{ *ys[threadIdx.x] += *xs[threadIdx.x]; }",
    "spread",
)
total = kl.Kernel(
    "__global__ void total(const float3* p, float3 q, float* out) "
    "{ *out = p[1].x + p[1].y + p[1].z + q.z; }",
    "total",
)
XYZ = np.dtype([("x", "f4"), ("y", "f4"), ("z", "f4")])


def tensors(device, *values, dtype=torch.float32):
    return [torch.full((2,), value, dtype=dtype, device=device) for value in values]


@pytest.mark.parametrize("dtype", [torch.float32, torch.int16])
@pytest.mark.parametrize("values", [[2, 7, 4], list(range(700))])
def test_a_list_of_arrays(device, dtype, values):
    out = torch.zeros(len(values) + 1, dtype=dtype, device=device)
    firsts[len(out), 1]((*tensors(device, *values, dtype=dtype), None), out)
    assert out.tolist() == [*values, -1]


def test_only_the_arrays_that_may_be_written_get_a_new_version(device):
    xs, ys = tensors(device, 1, 2), tensors(device, 10, 20)
    spread[1, 2](xs, ys)
    assert [(x[0].item(), x._version) for x in xs + ys] == [(1, 0), (2, 0), (11, 1), (22, 1)]


def test_a_table_of_structs(device):
    source = """struct Item { int a; float b; };
    __global__ void k(Item* const* items, void* const* any) { items[1]->b = *(float*)any[0]; }"""
    items = [np.zeros(1, "i4,f4") for _ in range(2)]
    items = [kl.to_device(x) for x in items] if device == "cuda" else items
    kl.Kernel(source, "k")[1, 1](items, tensors(device, 3))
    assert (items[1].to_numpy() if device == "cuda" else items[1]).tolist() == [(0, 3)]


def test_a_sequence_follows_new_arrays_in_its_lists(device):
    (kept,) = tensors(device, 100)

    @kl.sequence
    def step(xs, ys):
        spread[1, 2](xs, ys)
        spread[1, 2]([kept[1:], ys[0][1:]], [ys[1], kept])

    for value in range(3):
        xs, ys = tensors(device, value, 1), tensors(device, 2, 4)
        step(xs, ys)
        assert [y[0].item() for y in (*ys, kept)] == [2 + value, 105, 102 + 2 * value]
    assert (step.stats().traces, xs[0]._version, ys[0]._version, kept._version) == (1, 0, 1, 3)


@pytest.mark.parametrize(
    ("item", "words"),
    [
        (np.zeros(2), r"argument 2 of 2, item \[1\]: expected float\*, got a float64"),
        (np.zeros(4, "f4")[::2], r"item \[1\].*not C-contiguous"),
        (np.frombuffer(bytes(4), "f4"), r"item \[1\].*read-only"),
        (3.0, r"item \[1\].*got the float 3"),
        ([np.zeros(1, "f4")], r"item \[1\].*got a list"),
    ],
)
def test_each_array_of_a_list_is_checked(item, words):
    x, y = np.ones(1, "f4"), np.zeros(1, "f4")
    with pytest.raises(kl.Error, match=words):
        spread[1, 1]([x], [y, item])
    assert y[0] == 0


def test_one_array_is_no_table():
    with pytest.raises(kl.ArgumentTypeError, match="Pass a list in which each item is a float32"):
        spread[1, 1](np.ones(1, "f4"), [])


class Point(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_float) for name in "xyz")


@pytest.mark.parametrize("dtype", [XYZ, "f4,f4,f4", [("rgb", "f4", 3)]])
def test_structs_with_a_vectors_fields(run, dtype):
    points = np.array([0, 0, 4000, 1, 20, 300], "f4").view(dtype)
    for value in points[0], Point(0, 0, 4000):
        out = np.zeros(1, "f4")
        run(total[1, 1], points, value, out)
        assert out[0] == 4321


def test_a_sequence_keeps_the_fields_of_a_view():
    points, out = np.arange(9, dtype="f4").view(XYZ), np.zeros(1, "f4")
    step = kl.sequence(lambda p, q: total[1, 1](p[1:], q, out))
    step(points, points[0])
    assert out[0] == 23
    with pytest.raises(kl.ArgumentTypeError, match="3 fields of float32"):
        step(points.view("f4,f4,i4"), points[0])


@pytest.mark.parametrize(
    "dtype",
    [
        "f4,f4,i4",
        "f4,f4",
        "V12",
        "f2,f2,f2,f2,f2,f2",
        [("y", "f4"), ("x", "f4"), ("z", "f4")],
        {"names": ["a", "b"], "formats": ["f4", "f4"], "itemsize": 12},
        {"names": ["a", "b", "c"], "formats": ["f4"] * 3, "offsets": [4, 0, 8]},
    ],
)
def test_other_structs_are_no_vectors(dtype):
    points, out = np.zeros(2, dtype), np.zeros(1, "f4")
    for arguments in (points, (0, 0, 0)), (np.zeros(2, XYZ), points[0]):
        with pytest.raises(kl.ArgumentTypeError, match="expected (const )?float3"):
            total[1, 1](*arguments, out)
