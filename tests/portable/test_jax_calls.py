"""kernlet.jax."""

import os
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import kernlet as kl
from kernlet.jax import InOut, Out, call
from support import ROOT, run, run_python
from support.kernels import add, axpy, doubled

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

split = kl.Kernel(
    """#include <cuda_bf16.h>
    #include <kernlet/view.cuh>
    __global__ void split(int* sizes, kernlet::View<const __nv_bfloat16, 2> x, float2 line,
                          __nv_bfloat16* last, const float* scale) {
      sizes[0] = x.size(0), sizes[1] = x.size(1);
      *last = (line.x * float(x(x.size(0) - 1, 0)) + line.y) * *scale;
    }""",
    "split",
)


@pytest.fixture(autouse=True)
def _on_device(device):
    with jax.default_device(jax.devices(device)[0]):
        yield


def test_add_one_leaves_its_input_and_copies_nothing_to_the_host():
    add_one = jax.jit(lambda x: call(add[1, x.size], InOut(x), 1))
    x = jnp.arange(3.0)
    with jax.transfer_guard("disallow"):
        y = add_one(x)
    assert (x.tolist(), y.tolist()) == ([0, 1, 2], [1, 2, 3])
    program = add_one.lower(x).compile().as_text()
    assert program.count('custom_call_target="kernlet_launch"') == 1
    assert "callback" not in program


def test_outputs_views_vectors_and_a_traced_number():
    def both(x, scale):
        return call(split[1, 1], Out(2, kl.Int32), x.T, (2, 1), Out((), jnp.bfloat16), scale)

    x = jnp.arange(6, dtype=jnp.bfloat16).reshape(2, 3)
    for function in (both, jax.jit(both)):
        sizes, last = function(x, jnp.float32(3))
        assert (sizes.tolist(), last.dtype, float(last)) == ([3, 2], jnp.bfloat16, 15)


def test_under_scan_vmap_and_grad():
    @jax.custom_vjp
    def twice(x):
        return call(doubled[1, 32], x, Out.like(x), x.size)

    twice.defvjp(lambda x: (twice(x), None), lambda _, dy: (twice(dy),))
    x = jnp.arange(6.0).reshape(3, 2)
    np.testing.assert_array_equal(jax.jit(jax.vmap(twice))(x), 2 * x)
    np.testing.assert_array_equal(jax.jit(jax.grad(lambda x: twice(x).sum()))(x), 2)
    total, _ = jax.lax.scan(
        lambda y, row: (call(axpy[1, 2], 10, row + 1, InOut(y)), None), jnp.zeros(2), x
    )
    assert total.tolist() == [90, 120]
    np.testing.assert_array_equal(jax.lax.cond(x[0, 1] > 0, twice, jnp.negative, x), 2 * x)


def test_launches_that_differ_are_told_apart():
    def program(kernel, value):
        function = jax.jit(lambda x: call(kernel[1, 1], InOut(x), value))
        return function(jnp.ones(1)).item(), re.search(
            r"launch = (\d+)", function.lower(jnp.ones(1)).as_text()
        )[1]

    source = "__global__ void k(float* x, float a) { *x = a * N; }"
    one, ten = (kl.Kernel(source, "k", defines={"N": n}) for n in (1, 10))
    results = [program(one, 2), program(one, 3), program(ten, 2), program(one, 2)]
    assert [value for value, _ in results] == [2, 3, 20, 2]
    assert results[0] == results[3]


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda x: call(add[1, 1], x, 1), "read-only.\n.*InOut"),
        (lambda x: call(add[1, 1], InOut(x), x[0]), "Make it static"),
        (
            lambda x: call(add[1, 1], InOut(x.astype("int32")), 1),
            r"expected float\*, got an int32 jax.Array",
        ),
        (lambda x: call(add[1, 1], Out(1, "float64"), 1), "jax_enable_x64"),
        (lambda x: call(add[1, 1], InOut(np.ones(1)), 1), "jax_enable_x64"),
        (lambda x: call(add[1, 1], Out(1, np.dtype("i4,f4")), 1), "JAX has no arrays of"),
        (lambda x: add[1, 1](x, 1), "a JAX tracer.\n.*kernlet.jax.call"),
        (lambda x: call(add[1, 1], kl.Pointer(np.ones(1)), 1), "XLA does not know of"),
        (lambda x: call(add[1, 1], None, 1), "has no output"),
        (lambda x: call(add[1, 1], InOut(x)), "takes 2 arguments, got 1"),
        (
            lambda x: call(doubled[1, 1], Out.like(x), Out.like(x), 1),
            "cannot write to a const float",
        ),
        (lambda x: call(add.configure(1, 1, stream=0), InOut(x), 1), "XLA's stream"),
        (lambda x: call(add, InOut(x), 1), r"kernel\[grid, block\]"),
    ],
)
def test_a_wrong_call_fails_as_it_is_traced(use, message):
    with pytest.raises(kl.Error, match=message):
        jax.eval_shape(use, jnp.ones(2))


def test_an_unknown_launch_is_an_error():
    foreign = jax.ffi.ffi_call("kernlet_launch", jax.ShapeDtypeStruct((1,), "float32"))
    with pytest.raises(Exception, match="this process has not traced"):
        foreign(launch=np.uint64(1)).block_until_ready()


def test_the_declarations_match_the_header_of_this_jaxlib(tmp_path):
    fields = {
        ("CallFrame", "CallFrame"): "api:api context:ctx inputs:args outputs:rets attributes:attrs",
        (
            "Api",
            "Api",
        ): "version:api_version new_error:XLA_FFI_Error_Create get_stream:XLA_FFI_Stream_Get",
        ("GetStream", "Stream_Get_Args"): "context:ctx stream:stream",
        ("NewError", "Error_Create_Args"): "message:message code:errc",
        ("Buffer", "Buffer"): "data:data rank:rank sizes:dims",
        ("Buffers", "Args"): "items:args",
        ("Attributes", "Attrs"): "count:size types:types values:attrs",
        ("Number", "Scalar"): "value:value",
        ("Metadata", "Metadata"): "version:api_version traits:traits",
        ("Extension", "Metadata_Extension"): "metadata:metadata",
    }
    lines = [
        '#include "xla/ffi/api/c_api.h"',
        f'#include "{ROOT}/python/bindings/xla/ffi.h"',
        "static_assert(XLA_FFI_API_MAJOR == 0);",
    ]
    for (ours, theirs), pairs in fields.items():
        for mine, other in (pair.split(":") for pair in pairs.split()):
            lines.append(
                f"static_assert(offsetof(kernlet::xla::{ours}, {mine}) == "
                f"offsetof(XLA_FFI_{theirs}, {other}));"
            )
    (tmp_path / "check.cpp").write_text("\n".join(lines))
    assert (
        run(
            "g++",
            "-fsyntax-only",
            "-fpermissive",
            "-w",
            "-I",
            jax.ffi.include_dir(),
            tmp_path / "check.cpp",
        )
        == ""
    )


def test_outputs_under_shard_map_vary_as_the_inputs_do(device):
    code = """
        import jax, jax.numpy as jnp, kernlet as kl
        from jax.sharding import PartitionSpec as P
        source = "__global__ void k(const float* a, const float* x, float* y) { *y = *a * *x; }"
        launch = kl.Kernel(source, "k")[1, 1]
        def scale(a, x):
            y = kl.jax.call(launch, a, x, kl.jax.Out.like(x))
            same = kl.jax.call(launch, a, a, kl.jax.Out.like(a))
            kinds = map(jax.typeof, (y, same))
            print(*(set(x.mat.varying if hasattr(x, "mat") else x.vma) for x in kinds))
            return y, jax.lax.psum(y, "i")
        mesh = jax.sharding.Mesh(jax.devices(), ("i",))
        mapped = jax.shard_map(scale, mesh=mesh, in_specs=(P(), P("i")), out_specs=(P("i"), P()))
        print(*(y.tolist() for y in jax.jit(mapped)(jnp.array([2.0]), jnp.array([1.0, 4.0]))))
    """
    output = run_python(code, JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES=2)
    assert output.splitlines() == ["{'i'} set()", "[2.0, 8.0] [10.0]"]
