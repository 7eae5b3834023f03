"""Kernels and GEMMs as torch operators, which torch.compile can trace and capture."""

import inspect
from collections.abc import Callable
from typing import Any

import torch

from kernlet import _core
from kernlet._errors import ArgumentTypeError
from kernlet._torch import inputs
from kernlet._torch.cross_entropy import linear_cross_entropy
from kernlet._torch.definitions import define, schema_of
from kernlet._torch.products import product_op

__all__ = ["kernel_op", "linear_cross_entropy", "product_op"]

_SCHEMA_TYPES = {
    "pointer": "Tensor?",
    "view": "Tensor?",
    "bool": "bool",
    "int": "SymInt",
    "float": "float",
    "complex": "Scalar",
    "number": "Scalar",
    "int[]": "SymInt[]",
    "float[]": "float[]",
}


def kernel_op(
    name: str,
    kernel: _core.Kernel,
    *,
    grid: Any,
    block: Any,
    outputs: Callable[..., Any] | None = None,
    shared_bytes: Any = 0,
    cluster: Any = None,
    cooperative: bool = False,
    programmatic: bool = False,
) -> Any:
    """An operator, named as "library::name", that takes the kernel's arguments.

    It mutates the arrays that are not const. With `outputs` it takes the other arguments alone:
    outputs(*those) makes a new tensor for each such array, and the operator returns them.
    `grid`, `block`, `shared_bytes` and `cluster` may be functions of all the kernel's arguments.
    """
    if not isinstance(kernel, _core.Kernel):
        raise ArgumentTypeError(
            f"kernel_op takes a Kernel, got a {type(kernel).__name__}. A GEMM goes to product_op."
        )
    parameters = kernel._outline()
    for i, (type_name, kind, *_) in enumerate(parameters):
        if kind not in _SCHEMA_TYPES:
            raise ArgumentTypeError(
                f"{kernel.name}, parameter {i + 1}: an operator cannot take a {type_name}. "
                "Give the kernel's source parameters that are arrays, numbers or vectors."
            )
    written = [i for i, (_, _, is_written, _) in enumerate(parameters) if is_written]
    if not written:
        raise ArgumentTypeError(
            f"{kernel.name} has no array that it can write, so torch.compile would drop it. "
            "Declare its results as pointers or Views that are not const."
        )
    sizes = {"grid": grid, "block": block, "shared_bytes": shared_bytes, "cluster": cluster}
    for key, size in sizes.items():
        _require_arity(f"{name}: {key}", size, len(parameters), f"each argument of {kernel.name}")
    _require_arity(
        f"{name}: outputs",
        outputs,
        len(parameters) - len(written),
        f"each argument of {kernel.name} but the arrays that are not const",
    )

    read = [i for i, p in enumerate(parameters) if p[1] in ("pointer", "view") and not p[2]]
    # The positions that the operator's own arguments have among the kernel's.
    taken = [i for i in range(len(parameters)) if outputs is None or i not in written]

    def readable(args: tuple[Any, ...], is_fake: bool = False) -> list[Any]:
        def adapt(i: int, x: Any) -> Any:
            if x is None or i not in read:
                return x
            _, kind, _, alignment = parameters[i]
            if kind == "pointer":
                x = x.contiguous() if is_fake else inputs.for_pointer(x, alignment)
            return x if outputs else inputs.apart_from(x, [args[j] for j in written])

        return [adapt(i, x) for i, x in zip(taken, args, strict=True)]

    def launch(args: list[object]) -> None:
        now = {key: size(*args) if callable(size) else size for key, size in sizes.items()}
        kernel.configure(**now, cooperative=cooperative, programmatic=programmatic)(*args)

    declared = {i: f"{_SCHEMA_TYPES[kind]} arg{i}" for i, (_, kind, *_) in enumerate(parameters)}
    if outputs is None:
        declared |= {i: f"Tensor(a{i}!)? arg{i}" for i in written}
        schema, mutated = schema_of(declared.values(), "()"), [f"arg{i}" for i in written]
        return define(name, lambda *x: launch(readable(x)), lambda *x: None, schema, mutated, None)

    def allocate(args: list[object]) -> Any:
        made = outputs(*args)
        tensors = tuple(made) if isinstance(made, (tuple, list)) else (made,)
        if len(tensors) != len(written) or not all(isinstance(x, torch.Tensor) for x in tensors):
            raise ArgumentTypeError(
                f"{name}: outputs must give {len(written)} new tensor(s), one for each array of "
                f"{kernel.name} that is not const. It gave "
                f"{', '.join(type(x).__name__ for x in tensors)}."
            )
        return tensors if len(written) > 1 else tensors[0]

    def compute(*args: object) -> Any:
        merged = readable(args)
        result = allocate(merged)
        for i, tensor in zip(written, result if len(written) > 1 else [result], strict=True):
            merged.insert(i, tensor)
        launch(merged)
        return result

    def fake(*args: object) -> Any:
        return allocate(readable(args, is_fake=True))

    returns = "Tensor" if len(written) == 1 else f"({', '.join(['Tensor'] * len(written))})"
    return define(
        name, compute, fake, schema_of([declared[i] for i in taken], returns), (), outputs
    )


def _require_arity(what: str, function: object, count: int, which: str) -> None:
    try:
        signature = inspect.signature(function)  # type: ignore[arg-type]
    except (TypeError, ValueError):  # It is a constant, or is built in.
        return
    try:
        signature.bind(*range(count))
    except TypeError:
        raise ArgumentTypeError(
            f"{what} takes {signature}, but it will be called with {count}: {which}. "
            "Give it a parameter for each, and declare the kernel's inputs const."
        ) from None
