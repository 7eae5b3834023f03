"""Runs one GEMM on tensors, with no gradient. A tracer sees it as one opaque operator."""

import contextlib
import functools
import json
import numbers
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from kernlet import _core
from kernlet._errors import ArgumentTypeError, ArgumentValueError
from kernlet._torch.inputs import for_matrix
from kernlet.gemm._wrappers import Grouped, Quantized, flatten, unflatten, without_groups

# The bits of a result's reduced axes.
ROWS, COLUMNS = 1, 2
RESULT_FORMAT = "fp8-group"
_QUANTIZED_EXAMPLE = Quantized(
    _core._ArraySpec([2, 2], "int8", []), _core._ArraySpec([2, 1], "float32", []), "int8-row"
)

library = torch.library.Library("kernlet", "FRAGMENT")
# `step` describes all of the GEMM, so torch's caches can tell one from another.
library.define("gemm(str step, Tensor?[] arrays, Scalar[] numbers) -> Tensor[]")


class Options(NamedTuple):
    engine: str = "auto"
    tf32: bool = False


_USUAL = Options()


class Placeholder(NamedTuple):
    """Stands for a tensor that has yet to be made, and that will need a gradient."""

    shape: tuple[Any, ...]
    dtype: torch.dtype
    requires_grad: bool = True


class Step:
    """A GEMM, and the dtypes of its results."""

    def __init__(self, traced: _core._Gemm, dtypes: Sequence[str]) -> None:
        self.traced, self.dtypes, self.shapes = traced, tuple(dtypes), traced.shapes()
        self._is_tuple = traced.gives_tuple
        self._out_dtype = self.dtypes if self._is_tuple else self.dtypes[0]

    def keywords(self, options: Options) -> dict[str, object]:
        if options == _USUAL:
            return {"out_dtype": self._out_dtype}
        return {"out_dtype": self._out_dtype, **options._asdict()}

    def __call__(
        self, inputs: tuple[Any, ...], options: Options, out: tuple[Any, ...] | None = None
    ) -> tuple[Any, ...]:
        """`out` offers arrays for the results, and may be ignored."""
        if is_traced():
            forms, flat = flatten(inputs)
            text = json.dumps([self.traced.outline(), self.dtypes, options, forms])
            return unflatten(result_forms(self.traced), torch.ops.kernlet.gemm(text, *split(flat)))
        keywords = self.keywords(options)
        if out:
            keywords["out"] = out
        results = _core._run_gemm(self.traced, inputs, keywords)
        return results if self._is_tuple else (results,)


def is_traced() -> bool:
    return bool(torch._C._len_torch_dispatch_stack())


def split(inputs: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    """The tensors, with None in each number's place, and the numbers."""

    def plain(number: Any) -> Any:
        if type(number) in (int, float, torch.SymInt, torch.SymFloat):
            return number
        return int(number) if isinstance(number, numbers.Integral) else float(number)

    arrays = [x if isinstance(x, torch.Tensor) else None for x in inputs]
    return arrays, [plain(x) for x in inputs if not isinstance(x, torch.Tensor)]


def merge(arrays: Sequence[Any], scalars: Sequence[Any]) -> tuple[Any, ...]:
    rest = iter(scalars)
    return tuple(next(rest) if x is None else x for x in arrays)


def result_forms(traced: _core._Gemm) -> tuple[Any, ...]:
    return tuple((RESULT_FORMAT, False) if x else None for x in traced.quantized)


def new_quantized(like: Any, shape: Sequence[Any], format: str) -> Quantized:
    dtype, rows, columns = _core._format_layout(format)
    across = (shape[-1] + columns - 1) // columns if columns else 1
    return Quantized(
        like.new_empty(shape, dtype=getattr(torch, dtype)),
        like.new_empty((*shape[:-2], (shape[-2] + rows - 1) // rows, across), dtype=torch.float32),
        format,
    )


def result_dtypes(traced: _core._Gemm, inputs: Sequence[Any], out_dtype: object) -> tuple[str, ...]:
    """They follow from the inputs' dtypes alone, so any sizes will do."""
    examples = tuple(
        _QUANTIZED_EXAMPLE
        if isinstance(x, Quantized)
        else _example(x, [2, 2] if position <= traced.weights else [])
        for position, x in enumerate(map(without_groups, inputs))
    )
    with contextlib.suppress(ArgumentTypeError):
        return _core._check_gemm(traced, examples, {"out_dtype": out_dtype})
    check(traced, inputs, {"out_dtype": out_dtype})  # Its error has the true sizes, if it can.
    return _core._check_gemm(traced, examples, {"out_dtype": out_dtype})


def result_shapes(traced: _core._Gemm, a: Any, b: Any) -> list[tuple[Any, ...]]:
    batch = (
        b.ends.shape
        if isinstance(b, Grouped)
        else torch.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    )
    shapes = []
    for width, reduced, keepdims in traced.shapes():
        # A backward pass reduces each group's rows apart.
        is_per_group = traced.is_derived and reduced & ROWS
        leading = () if isinstance(a, Grouped) and not is_per_group else batch
        rows, columns = a.shape[-2:-1], [b.shape[-1] * 2 ** (width + 1) // 2]
        rows = [] if len(a.shape) == 1 else [1] * keepdims if reduced & ROWS else rows
        columns = [] if len(b.shape) == 1 else [1] * keepdims if reduced & COLUMNS else columns
        shapes.append((*leading, *rows, *columns))
    return shapes


def _example(x: Any, shape: list[int], strides: Sequence[int] = ()) -> object:
    if isinstance(x, (torch.Tensor, Placeholder)):
        return _core._ArraySpec(shape, x.dtype, list(strides))
    return 0 if isinstance(x, torch.SymInt) else 0.0 if isinstance(x, torch.SymFloat) else x


def check(traced: _core._Gemm, inputs: Sequence[Any], keywords: dict[str, object]) -> None:
    """Runs the real checks on the sizes that are being traced. It fixes no symbolic size."""
    examples: list[object] = []
    forms, inputs = flatten(inputs)
    for position, x in enumerate(inputs):
        sizes = x.shape if isinstance(x, (torch.Tensor, Placeholder)) else ()
        shape = [size if isinstance(size, int) else size.node.hint for size in sizes]
        if None in shape:  # It depends on data, so only the run can check it.
            return
        # The operator would copy a tensor of another layout into this one.
        by_columns = position == 1 and len(shape) == 2 and not (forms and forms[1])
        examples.append(_example(x, shape, [1, shape[0]] if by_columns else []))
    _core._check_gemm(traced, unflatten(forms, examples), keywords)
    if len(devices := {str(x.device) for x in inputs if isinstance(x, torch.Tensor)}) > 1:
        raise ArgumentValueError(
            f"{traced.name}: a launch runs on one device, but the tensors are on "
            f"{' and '.join(sorted(devices))}. Move them to one place."
        )


def fake_results(traced: _core._Gemm, inputs: Sequence[Any], dtypes: Sequence[str]) -> list[Any]:
    like, shapes = flatten(inputs)[1][0], result_shapes(traced, *inputs[:2])
    return [
        new_quantized(like, shape, RESULT_FORMAT)
        if is_quantized
        else like.new_empty(shape, dtype=getattr(torch, dtype))
        for shape, dtype, is_quantized in zip(shapes, dtypes, traced.quantized, strict=True)
    ]


@functools.lru_cache(maxsize=1024)
def _parse(text: str) -> tuple[Step, dict[str, object], Any]:
    outline, dtypes, options, forms = json.loads(text)
    step = Step(_core._from_outline(outline), dtypes)
    return step, step.keywords(Options(*options)), forms


def _run(text: str, arrays: list[Any], scalars: list[Any]) -> list[Any]:
    step, keywords, forms = _parse(text)
    if torch.is_grad_enabled() and _core._records_gradient(tuple(arrays)):
        warnings.warn(
            f"{step.traced.name}: an input needs a gradient, but none is recorded in a graph that "
            "has been decomposed. Train the graph as it was exported, or use torch.no_grad().",
            RuntimeWarning,
            stacklevel=2,
        )
    inputs = merge(arrays, scalars) if scalars else arrays
    try:
        results = _core._run_gemm(step.traced, unflatten(forms, inputs), keywords)
    except ArgumentValueError:  # Looking at the strides beforehand would cost every call.
        results = None
    if results is None:
        matrices = 1 + step.traced.weights
        dense = (*map(for_matrix, inputs[:matrices]), *inputs[matrices:])
        results = _core._run_gemm(step.traced, unflatten(forms, dense), keywords)
    if isinstance(results, torch.Tensor):
        return [results]
    return list(flatten(results if step.traced.gives_tuple else [results])[1])


def _fake(text: str, arrays: list[Any], scalars: list[Any]) -> list[Any]:
    step, keywords, forms = _parse(text)
    inputs = unflatten(forms, merge(arrays, scalars))
    check(step.traced, inputs, keywords)
    return list(flatten(fake_results(step.traced, inputs, step.dtypes))[1])


library.impl("gemm", _run, "CompositeExplicitAutograd")
torch.library.register_fake("kernlet::gemm", _fake, lib=library)
