"""No use of a placeholder is frozen in silence."""

import math
import operator

import cupy
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import kernlet as kl
from kernlet import gemm
from support.arrays import torch_array
from support.kernels import add, taking

CONSTANT = torch.ones(2, 2)


def refused(driver, function, *arguments, error=kl.Error, match):
    step = kl.sequence(function)
    with pytest.raises(error, match=match):
        step(*arguments)
    assert (driver.calls("launch"), step.stats()) == ([], (0, 0))


@pytest.mark.parametrize(
    "use",
    [
        *(bool, int, float, complex, range, abs, round, hash, math.sqrt, operator.neg),
        *(np.float32, np.sqrt, torch.zeros, lambda n: CONSTANT * n, lambda n: np.ones(2) * n),
        *(lambda n: 2 * n, lambda n: n > 0, lambda n: n == 1, lambda n: [1, 2][n]),
        *(lambda n: add[n, 1], lambda n: add[1, (2, n)], lambda n: kl.cdiv(n, 2)),
        *(
            lambda n: add.configure(1, 1, shared_bytes=n),
            kl.Float32,
            kl.Int32,
            lambda n: kl.Int32(1) + n,
        ),
    ],
)
def test_a_live_number_cannot_be_read(driver, use):
    def step(x, n):
        add[1, 1](x, n)
        use(n)

    refused(
        driver, step, torch_array(4), 1, error=kl.ArgumentTypeError, match='step, n: .*static="n"'
    )


@pytest.mark.parametrize(
    "use",
    [
        *(
            bool,
            float,
            torch.relu,
            np.sum,
            np.asarray,
            cupy.asarray,
            jnp.asarray,
            torch.from_dlpack,
        ),
        *(lambda x: x + 1, lambda x: CONSTANT @ x, lambda x: x.add_(1), lambda x: x.data_ptr()),
        *(lambda x: x[[0]], lambda x: x[True], lambda x: x.view(torch.int32), lambda x: 1 in x),
        *(
            lambda x: operator.setitem(x, 0, 1),
            lambda x: torch.cat([CONSTANT, x]),
            lambda x: x[0, 0] > 0,
        ),
    ],
)
def test_an_array_cannot_be_read(driver, use):
    refused(
        driver,
        lambda x: use(x[1]),
        [1, torch_array((2, 2))],
        error=kl.ArgumentTypeError,
        match=r"x\[1\]: .*needs its data",
    )


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda x: CONSTANT.neg_(), "torch's neg_ cannot be part of a sequence"),
        (lambda x: CONSTANT.T.reshape(4), "torch's clone cannot"),
        (lambda x: torch.zeros(2), "torch's zeros cannot"),
        (lambda x: CONSTANT == 1, "torch's eq cannot"),
        (lambda x: CONSTANT * 2, "torch's mul cannot"),
        (lambda x: torch.tensor([1.0]), "torch's tensor cannot"),
        (lambda x: CONSTANT.tolist(), "torch's tolist cannot"),
        (lambda x: gemm.matmul(x, x), "matmul without out= cannot"),
        (lambda x: gemm.matmul(x, x, out=x, out_dtype="float16"), "out_dtype is float16"),
        (lambda x: gemm.matmul.tune(CONSTANT, CONSTANT), "Tuning cannot"),
        (lambda x: kl.to_device(np.ones(2)), "A copy to the GPU cannot"),
        (lambda x: kl.synchronize(), "synchronize cannot"),
        (
            lambda x: kl.Module("__device__ int g; __global__ void k() {}", ["k"]).set_global(
                "g", 1
            ),
            "set_global cannot",
        ),
        (lambda x: kl.TensorMap(x, (2, 2)), "Do this outside the function"),
        (lambda x: add.configure(1, 1, stream=0)(x, 1), "cannot name a stream"),
        (lambda x: add.configure(1, 1, device=1)(x, 1), "runs on one device"),
        (lambda x: add[1, 1](CONSTANT, 1), "runs on one device"),
        (lambda x: add[1, 1](x.T, 1), "add, argument 1 of 2: .*not C-contiguous"),
        (lambda x: x.T.reshape(4), "only a contiguous placeholder"),
        (lambda x: x.T.contiguous(), "only a contiguous placeholder"),
        (lambda x: x[0], "not one of its arguments"),
        (torch.empty_like, "not one of its arguments"),
    ],
)
def test_what_a_replay_would_not_repeat(driver, use, message):
    refused(driver, lambda x: use(x), torch_array((2, 2)), match=message)


@pytest.mark.parametrize(
    ("change", "place"),
    [
        (lambda rows, named, model: rows.reverse(), r"rows\[0\]"),
        (lambda rows, named, model: rows.append(1), r"rows\[2\]"),
        (lambda rows, named, model: named["in"].pop(), r"named\['in'\]\[0\]"),
        (lambda rows, named, model: setattr(model, "time", model.time + 1), r"model\.time"),
        (lambda rows, named, model: model.buffers.reverse(), r"model\.buffers\[0\]"),
    ],
)
def test_the_function_cannot_change_its_arguments(driver, change, place):
    model = type("Model", (), {})()
    model.time, model.buffers = 0, [torch_array(4), torch_array(4)]
    with pytest.raises(kl.ArgumentValueError, match=f"changes {place}, but it runs once"):
        kl.sequence(change, static="model")([1, 2], {"in": [3]}, model)


def test_launches_with_no_arrays_keep_to_one_device_too(driver):
    def step():
        add[1, 1](None, 1)
        add.configure(1, 1, device=1)(None, 1)

    refused(driver, step, match="runs on GPU 0, and this launch is for GPU 1")


def test_a_placeholder_is_of_no_use_outside_its_trace(driver):
    leaked = []
    kl.sequence(lambda x: leaked.append(x))(torch_array(4))
    with pytest.raises(kl.ArgumentTypeError, match="by the function that was given it"):
        add[1, 1](leaked[0], 1)
    refused(
        driver,
        lambda x: add[1, 1](leaked[0], 1),
        torch_array(4),
        match="by the function that was given it",
    )


def test_a_later_call_is_checked_as_the_first_was(driver):
    step, x = kl.sequence(lambda x: taking("float4*")[1, 1](x)), torch_array(8)
    step(x[:4])
    driver.take_log()
    with pytest.raises(kl.ArgumentValueError, match="not aligned to 16"):
        step(x[1:5])
    with pytest.raises(kl.ArgumentTypeError, match='x: got a str.*\n.*static="x"'):
        step("x")
    with pytest.raises(kl.ArgumentTypeError, match="missing a required argument: 'x'"):
        step()
    assert driver.calls("launch") == []
    frozen = np.ones(4, "float32")
    step(frozen)
    frozen.flags.writeable = False
    with pytest.raises(kl.ArgumentValueError, match="read-only"):
        step(frozen)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: kl.sequence("x"), "takes a function"),
        (lambda: kl.sequence(lambda x: 0, static="y"), "which are x. It got 'y'"),
        (lambda: kl.sequence(lambda x: 0, static=0), "names of its parameters"),
        (lambda: kl.sequence(lambda x: 0, max_graphs=0), "1 or more"),
        (lambda: kl.sequence(lambda x: 0)({0.5: 1}), "Use strings or integers"),
        (lambda: kl.sequence(lambda **x: 0), "Name each parameter"),
        (lambda: kl.sequence(lambda x: 0, static="x")(np.ones(2)), "must be hashable"),
    ],
)
def test_a_wrong_declaration(make, message):
    with pytest.raises(kl.Error, match=message):
        make()
