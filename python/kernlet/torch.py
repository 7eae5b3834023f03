"""Kernels and GEMMs as torch operators, which torch.compile can trace and capture."""

import inspect
import math
from collections.abc import Callable, Iterable
from typing import Any

import torch

from kernlet import _core
from kernlet._errors import ArgumentTypeError, ArgumentValueError
from kernlet._torch import inputs
from kernlet._torch.definitions import define
from kernlet.gemm._functions import Fused, GemmFunction

__all__ = ["kernel_op", "product_op"]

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
        schema, mutated = _schema(declared.values(), "()"), [f"arg{i}" for i in written]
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
    return define(name, compute, fake, _schema([declared[i] for i in taken], returns), (), outputs)


def product_op(
    name: str,
    product: GemmFunction,
    *,
    numbers: str | Iterable[str] = (),
    out_dtype: object = None,
    engine: str = "auto",
    tf32: bool = False,
) -> Any:
    """An operator, named as "library::name", from a GEMM's inputs to its result.

    Operands are tensors, but for those that `numbers` names and those whose default is a number.
    """
    if not isinstance(product, GemmFunction):
        raise ArgumentTypeError(
            "product_op takes gemm.matmul or a gemm.fused function, got a "
            f"{type(product).__name__}."
        )
    parameters = product._inputs.parameters
    numbers = {numbers} if isinstance(numbers, str) else set(numbers)
    if not numbers <= set(parameters):
        raise ArgumentValueError(
            f"{name}: numbers takes names among {', '.join(parameters)}, got "
            f"{', '.join(sorted(numbers))}."
        )
    dtype = None if out_dtype is None else getattr(torch, _core._dtype_name(out_dtype))

    def declare(parameter: inspect.Parameter) -> str:
        if parameter.kind == parameter.VAR_POSITIONAL:
            raise ArgumentTypeError(
                f"{name}: an operator cannot take {parameter}. Name the operands one by one."
            )
        if isinstance(parameter.default, (int, float)):
            if not math.isfinite(parameter.default):  # A schema has no way to write it.
                return f"float? {parameter.name}=None"
            return f"float {parameter.name}={float(parameter.default)}"
        return f"{'float' if parameter.name in numbers else 'Tensor'} {parameter.name}"

    options: dict[str, Any] = {"out_dtype": dtype, "engine": engine, "tf32": tf32}

    def readable(args: tuple[Any, ...]) -> tuple[Any, ...]:
        given = [
            p.default if x is None else x for p, x in zip(parameters.values(), args, strict=False)
        ]
        if not isinstance(product, Fused):
            return tuple(inputs.for_nvfp4(*given))
        matrices = 1 + product._weights
        return *map(inputs.for_matrix, given[:matrices]), *given[matrices:]

    def compute(*args: object) -> Any:
        return product(*readable(args), **options)

    def fake(a: Any, b: Any, *operands: object) -> Any:
        _check_example(product, (a, b, *operands), options)
        shape = (*torch.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
        return a.new_empty(shape, dtype=dtype or (a.dtype if a.itemsize > 1 else torch.bfloat16))

    schema = _schema(map(declare, parameters.values()), "Tensor")
    return define(name, compute, fake, schema, (), dtype)


def _check_example(product: GemmFunction, args: tuple[Any, ...], options: dict[str, Any]) -> None:
    """Runs the real checks on the sizes that are being traced. It fixes no symbolic size."""
    examples: list[object] = []
    for position, x in enumerate(args):
        if not isinstance(x, torch.Tensor):
            examples.append(0.0)
            continue
        shape = [size if isinstance(size, int) else size.node.hint for size in x.shape]
        if None in shape:  # It depends on data, so only the run can check it.
            return
        # The operator would copy a tensor of another layout into this one.
        by_columns = position == 1 and len(shape) == 2
        examples.append(_core._ArraySpec(shape, x.dtype, [1, shape[0]] if by_columns else []))
    _core._check_gemm(*product._bind(tuple(examples), {}), options)
    if len(devices := {str(x.device) for x in args if isinstance(x, torch.Tensor)}) > 1:
        raise ArgumentValueError(
            f"{product.__name__}: a launch runs on one device, but the tensors are on "
            f"{' and '.join(sorted(devices))}. Move them to one place."
        )


def _schema(parameters: Iterable[str], returns: str) -> str:
    return f"({', '.join(parameters)}) -> {returns}"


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
