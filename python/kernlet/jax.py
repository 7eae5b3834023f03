"""Kernels inside jax.jit, through XLA's foreign function interface."""

import dataclasses
from typing import Any

import jax
import numpy

from kernlet import _core
from kernlet._errors import ArgumentTypeError

__all__ = ["InOut", "Out", "call"]

_TARGET = "kernlet_launch"
jax.ffi.register_ffi_target(_TARGET, _core._xla_handler(False), platform="cpu")
jax.ffi.register_ffi_target(_TARGET, _core._xla_handler(True), platform="CUDA")


@dataclasses.dataclass(frozen=True)
class Out:
    """A new array, which the kernel must fill."""

    shape: Any
    dtype: Any

    @classmethod
    def like(cls, array: Any) -> "Out":
        """Of that array's shape and dtype."""
        return cls(array.shape, array.dtype)


@dataclasses.dataclass(frozen=True, eq=False)
class InOut:
    """A result that starts with an array's values. The array itself stays as it was."""

    array: Any


def call(launcher: _core.Launcher, *args: object) -> Any:
    """Launches kernel[grid, block] on JAX arrays, and gives its outputs: one array, or a tuple.

    The arguments are in the kernel's order, with an Out or an InOut for each array that it writes.
    """
    if not isinstance(launcher, _core.Launcher):
        raise ArgumentTypeError(
            f"kernlet.jax.call takes kernel[grid, block] first, got a {type(launcher).__name__}."
        )
    constants: list[object] = []
    inputs: list[Any] = []
    outputs: list[Any] = []
    arrays: list[tuple[int, bool, int, object, object]] = []
    aliases: dict[int, int] = {}
    for position, arg in enumerate(args):
        is_input, is_output = (
            isinstance(arg, (jax.Array, numpy.ndarray, InOut)),
            isinstance(arg, (Out, InOut)),
        )
        constants.append(None if is_input or is_output else arg)
        if is_input:
            inputs.append(_as_input(arg.array if isinstance(arg, InOut) else arg))
        if isinstance(arg, InOut):
            aliases[len(inputs) - 1] = len(outputs)
        if is_output:
            outputs.append(_describe(arg if isinstance(arg, Out) else Out.like(inputs[-1])))
        if is_input or is_output:
            among = outputs if is_output else inputs
            arrays.append((position, is_output, len(among) - 1, among[-1].shape, among[-1].dtype))

    launch = _register(launcher, tuple(constants), arrays)
    if not outputs:
        raise ArgumentTypeError(
            f"{launcher} has no output, so XLA would drop it. Pass an Out or an InOut."
        )
    # Under shard_map, the outputs vary over every mesh axis that some input varies over.
    axes = frozenset().union(*map(_varying_axes, inputs))
    inputs = [_varying_over(axes, x) for x in inputs]
    results = jax.ffi.ffi_call(
        _TARGET, outputs, vmap_method="sequential", input_output_aliases=aliases
    )(*inputs, launch=numpy.uint64(launch))
    results = [_varying_over(axes, x) for x in results]
    return results[0] if len(results) == 1 else tuple(results)


# Python 3.10 has only JAX 0.6, where these two go by other names.
def _varying_axes(array: Any) -> frozenset[Any]:
    if not jax.sharding.get_abstract_mesh().manual_axes:
        return frozenset()
    kind = jax.typeof(array)
    return frozenset(kind.mat.varying if hasattr(kind, "mat") else kind.vma)


def _varying_over(axes: frozenset[Any], array: Any) -> Any:
    if not (missing := tuple(sorted(axes - _varying_axes(array)))):
        return array
    if hasattr(jax.lax, "pcast"):
        return jax.lax.pcast(array, missing, to="varying")
    return jax.lax.pvary(array, missing)


def _jax_dtype(given: object) -> Any:
    """JAX itself would narrow 64 bits without a word."""
    name = _core._dtype_name(given)
    scalar = getattr(jax.numpy, name.replace("bool", "bool_"), None)
    if scalar is None:
        raise ArgumentTypeError(f"JAX has no arrays of {given}. Use a dtype of jax.numpy.")
    dtype = jax.numpy.dtype(scalar)
    if jax.dtypes.canonicalize_dtype(dtype) != dtype:
        raise ArgumentTypeError(
            f"JAX has no {dtype} arrays until jax_enable_x64 is set. Set it, or use 32 bits."
        )
    return dtype


def _as_input(array: Any) -> Any:
    if isinstance(array, numpy.ndarray):
        _jax_dtype(array.dtype)
    return jax.numpy.asarray(array)


def _describe(out: Out) -> Any:
    shape = out.shape if isinstance(out.shape, (tuple, list)) else (out.shape,)
    return jax.ShapeDtypeStruct(shape, _jax_dtype(out.dtype))


def _register(launcher: _core.Launcher, constants: tuple[object, ...], arrays: list[Any]) -> int:
    """Checks the launch for JAX's default device. It is checked again wherever it runs."""
    device = jax.config.jax_default_device or jax.local_devices()[0]
    if isinstance(device, str):
        device = jax.local_devices(backend=device)[0]
    place = "cpu" if device.platform == "cpu" else device.local_hardware_id
    return _core._xla_launch(launcher, constants, arrays, place)
