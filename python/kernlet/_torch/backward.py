"""The backward pass of one GEMM, on tensors."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from kernlet import _core
from kernlet._torch.derived import RESULT, Backward, Derived, Pass
from kernlet._torch.inputs import for_matrix
from kernlet._torch.steps import COLUMNS, ROWS, Options, Placeholder, Step, is_traced
from kernlet.gemm._functions import fused, matmul


@fused
def accumulate(acc: Any, x: Any) -> Any:
    return acc + x


@functools.cache
def _product_step(dtype: torch.dtype, adds: bool) -> Step:
    traced = accumulate._trace((False,)) if adds else matmul._trace(())
    return Step(traced, [_core._dtype_name(dtype)])


def _summed_to(x: Any, shape: torch.Size) -> Any:
    if x.shape == shape:
        return x
    return x.reshape(shape) if x.numel() == shape.numel() else x.sum_to_size(shape)


class Stage:
    """All that a GEMM's two passes need to know of a call, apart from its values."""

    def __init__(self, derived: Derived, options: Options, inputs: Sequence[Any]) -> None:
        self.derived, self.options, self.device = derived, options, inputs[1].device
        self.keywords = derived.forward.keywords(options)
        # Of each input, or None for a number.
        self.shapes: list[Any] = [getattr(x, "shape", None) for x in inputs]
        self.are_column_major = [bool(b.stride(-2) == 1) for b in inputs[1 : derived.matrices]]
        # Whether the passes run on real tensors, so that nothing else can see the saved values.
        self.is_eager = not is_traced()
        # Positions among the inputs and then the results.
        kept = [i for i, keeps in enumerate(derived.keeps) if keeps]
        self.numbers = [
            i
            for i in kept
            if i < len(inputs) and not isinstance(inputs[i], (torch.Tensor, Placeholder))
        ]
        self.tensors = [i for i in kept if i not in self.numbers]


class Record:
    """A call during its backward pass."""

    def __init__(self, stage: Stage, tensors: Iterator[Any], numbers: Iterator[Any]) -> None:
        self.stage, self.derived, self.shapes = stage, stage.derived, stage.shapes
        # The inputs and then the results, or None for one that was not kept.
        self.values: list[Any] = [None] * len(stage.derived.keeps)
        for positions, values in ((stage.tensors, tensors), (stage.numbers, numbers)):
            for position in positions:
                self.values[position] = next(values)

    def epilogue_gradients(
        self, backward: Backward, incoming: Sequence[Any], product: tuple[Any, Any] | None = None
    ) -> list[Any]:
        """Of each accumulator and operand. A fused pass takes the two matrices of `product`."""
        derived, results = self.derived, self.values[len(self.shapes) :]
        arrays: list[Sequence[Any]] = [
            self.values[derived.matrices : len(self.shapes)],
            list(map(_as_matrix, results, derived.forward.shapes)),
            list(map(_as_matrix, incoming, derived.forward.shapes)),
        ]

        def run(some: Pass, out: tuple[Any, ...] | None = None) -> tuple[Any, ...]:
            operands = (arrays[kind][index] for kind, index in some.operands)
            return some.step(
                (*(product or self._empty_matrices()), *operands), self.stage.options, out
            )

        if backward.ties:
            arrays.append(run(backward.ties))
        if backward.main:
            shift = derived.forward.shapes[0][0] if product else 0
            arrays[RESULT] = run(backward.main, self._reusable(backward.main.step, shift))
        return [source and arrays[source[0]][source[1]] for source in backward.gradients]

    def _empty_matrices(self) -> tuple[Any, Any]:
        """With K = 0, a GEMM only applies its epilogue."""
        a, b = self.shapes[:2]
        return (
            torch.empty((*a[:-1], 0), dtype=torch.bfloat16, device=self.stage.device),
            torch.empty((*b[:-2], 0, b[-1]), dtype=torch.bfloat16, device=self.stage.device),
        )

    def _reusable(self, step: Step, shift: int) -> tuple[Any, ...] | None:
        """A gradient can take the place of a saved value, unless the graph is run again."""
        if not self.stage.is_eager or torch._C._autograd._get_current_graph_task_keep_graph():
            return None
        forward, results = self.derived.forward, self.values[len(self.shapes) :]
        free: dict[object, list[Any]] = {}
        for i in range(self.derived.count, len(results)):
            width, reduced, _ = forward.shapes[i]
            if not reduced:
                free.setdefault((width - shift, forward.dtypes[i]), []).append(results[i].detach())
        return tuple(
            same.pop() if not reduced and (same := free.get((width, dtype))) else None
            for (width, reduced, _), dtype in zip(step.shapes, step.dtypes, strict=True)
        )

    def multiply(self, a: Any, b: Any, dtype: torch.dtype, addend: Any = None) -> Any:
        # FP8 widens exactly.
        a, b = (a.to(b.dtype), b) if a.itemsize == 1 else (a, b.to(a.dtype))
        inputs = for_matrix(a), for_matrix(b), *(() if addend is None else (addend,))
        return _product_step(dtype, addend is not None)(inputs, self.stage.options)[0]

    def a_gradient(self, accumulators: Sequence[Any]) -> Any:
        total = None
        for gradient, b in zip(accumulators, self.values[1:], strict=False):
            if gradient is not None:
                is_whole = gradient.shape[:-2] == self.shapes[0][:-2]
                dtype = gradient.dtype if is_whole else torch.float32
                total = self.multiply(gradient, b.mT, dtype, total)
        return total

    def b_gradient(self, position: int, gradient: Any) -> Any:
        a, shape = self.values[0], self.shapes[position]
        if shape[:-2].numel() == 1:
            a, gradient = a.flatten(0, -2), gradient.flatten(0, -2)
        is_whole = gradient.dim() == 2 or gradient.shape[:-2] == shape[:-2]
        dtype = gradient.dtype if is_whole else torch.float32
        # In B's own layout, so that autograd need not copy it.
        if self.stage.are_column_major[position - 1]:
            return self.multiply(gradient.mT, a, dtype).mT
        return self.multiply(a.mT, gradient, dtype)

    def finish(self, position: int, gradient: Any) -> Any:
        """An input's gradient as autograd takes it. None stands for zeros."""
        if not self.derived.wanted[position]:
            return None
        if gradient is None:
            return torch.zeros(self.shapes[position], device=self.stage.device)
        return _summed_to(gradient, self.shapes[position])


def _as_matrix(x: Any, shape: tuple[int, int, bool]) -> Any:
    """A reduced value, with both its axes."""
    _, reduced, keepdims = shape
    if x is None or keepdims:
        return x
    x = x.unsqueeze(-1) if reduced & COLUMNS else x
    return x.unsqueeze(-2) if reduced & ROWS else x
