"""The backward pass of one GEMM, on tensors."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from kernlet import _core
from kernlet._torch.derived import RESULT, Backward, Derived, Pass
from kernlet._torch.inputs import for_matrix
from kernlet._torch.scattering import scatter_rows
from kernlet._torch.steps import COLUMNS, ROWS, Options, Placeholder, Step, is_traced
from kernlet.gemm._functions import fused, matmul
from kernlet.gemm._wrappers import Forms, Grouped, Quantized, flatten, unflatten, without_groups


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


def _forward_run(step: Step, options: Options, forms: Forms) -> Callable[[Any], Any]:
    """From the flat inputs to the results."""
    if is_traced():
        return lambda flat: step(unflatten(forms, flat), options)
    run = functools.partial(_core._run_gemm, step.traced, keywords=step.keywords(options))
    return (lambda flat: run(unflatten(forms, flat))) if forms else run


class Stage(_core._ForwardStage):
    """All that a GEMM's two passes need to know of a call, apart from its values."""

    def __init__(self, derived: Derived, options: Options, inputs: Sequence[Any]) -> None:
        # Autograd sees the arrays inside any wrappers.
        self.forms, flat = flatten(inputs)
        self.count = len(flat)
        self.derived, self.options, self.device = derived, options, flat[1].device
        # Of each input, or None for a number.
        self.shapes: list[Any] = [getattr(x, "shape", None) for x in inputs]
        # Before any gather.
        self.a_shape = without_groups(inputs[0]).shape
        self.are_column_major = [bool(b.stride(-2) == 1) for b in flat[1 : derived.matrices]]
        # Whether the passes run on real tensors, so that nothing else can see the saved values.
        self.is_eager = not is_traced()
        # Positions among the flat inputs and then the results.
        others = [True] * (len(flat) - len(inputs))
        keeps = [*derived.keeps[: len(inputs)], *others, *derived.keeps[len(inputs) :]]
        self.size, kept = len(keeps), [i for i, is_kept in enumerate(keeps) if is_kept]
        self.numbers = [
            i
            for i in kept
            if i < len(inputs) and not isinstance(flat[i], (torch.Tensor, Placeholder))
        ]
        self.tensors = [i for i in kept if i not in self.numbers]
        run = _forward_run(derived.forward, options, self.forms)
        super().__init__(run, self.count, self.tensors, self.numbers)


class Record:
    """A call during its backward pass."""

    def __init__(self, stage: Stage, tensors: Iterator[Any], numbers: Iterator[Any]) -> None:
        self.stage, self.derived, self.shapes = stage, stage.derived, stage.shapes
        # The inputs and then the results, or None for one that was not kept.
        self.values: list[Any] = [None] * stage.size
        for positions, values in ((stage.tensors, tensors), (stage.numbers, numbers)):
            for position in positions:
                self.values[position] = next(values)
        self.ends = self.gather = None
        if stage.forms:
            self.values[: stage.count] = unflatten(stage.forms, self.values[: stage.count])
            if isinstance(a := self.values[0], Grouped):
                self.values[0], self.ends, self.gather = a.matrix, a.ends, a.gather

    def in_groups(self, x: Any) -> Any:
        """`x` has a row for each of the result's."""
        return x if self.ends is None else Grouped(x, self.ends)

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
            arrays.append(list(map(self._over_all_groups, run(backward.ties))))
        if backward.main:
            shift = derived.forward.shapes[0][0] if product else 0
            arrays[RESULT] = run(backward.main, self._reusable(backward.main.step, shift))
        return [source and arrays[source[0]][source[1]] for source in backward.gradients]

    def _over_all_groups(self, x: Any) -> Any:
        return x.sum(0) if self.ends is not None and x.dim() == 3 else x

    def _empty_matrices(self) -> tuple[Any, Any]:
        """With K = 0, a GEMM only applies its epilogue."""
        a, b = self.shapes[:2]
        return (
            self.in_groups(
                torch.empty((*a[:-1], 0), dtype=torch.bfloat16, device=self.stage.device)
            ),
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
        inputs = a, b, *(() if addend is None else (addend,))
        return _product_step(dtype, addend is not None)(inputs, self.stage.options)[0]

    def a_gradient(self, accumulators: Sequence[Any]) -> Any:
        total = None
        for gradient, b in zip(accumulators, self.values[1:], strict=False):
            if gradient is not None:
                is_whole = gradient.shape[:-2] == self.shapes[0][:-2]
                dtype = gradient.dtype if is_whole else torch.float32
                b = b.mT if isinstance(b, Quantized) else for_matrix(b.mT.to(gradient.dtype))
                total = self.multiply(self.in_groups(for_matrix(gradient)), b, dtype, total)
        return total

    def b_gradient(self, position: int, gradient: Any) -> Any:
        a, shape = self.values[0], self.shapes[position]
        # FP8 widens exactly.
        a = a.dequantize(gradient.dtype) if isinstance(a, Quantized) else a.to(gradient.dtype)
        # In B's own layout where it can be, so that autograd need not copy it.
        is_transposed = self.stage.are_column_major[position - 1] or self.gather is not None
        if self.ends is None and shape[:-2].numel() == 1:
            a, gradient = a.flatten(0, -2), gradient.flatten(0, -2)
        a, gradient = for_matrix(a), for_matrix(gradient)
        is_whole = gradient.dim() == 2 or gradient.shape[:-2] == shape[:-2]
        dtype = gradient.dtype if is_whole else torch.float32
        if not is_transposed:
            return self.multiply(a.mT, self.in_groups(gradient), dtype)
        rows = a if self.ends is None else Grouped(a, self.ends, gather=self.gather)
        return self.multiply(gradient.mT, rows, dtype).mT

    def finish(self, position: int, gradient: Any) -> Any:
        """An input's gradient as autograd takes it. None stands for zeros."""
        if not self.derived.wanted[position]:
            return None
        shape = self.shapes[position] if position > 0 else self.stage.a_shape
        if gradient is None:
            return torch.zeros(shape, device=self.stage.device)
        if position == 0 and self.gather is not None:
            return scatter_rows(gradient, self.gather, shape[0])
        return _summed_to(gradient, shape)


def _as_matrix(x: Any, shape: tuple[int, int, bool]) -> Any:
    """A reduced value, with both its axes."""
    _, reduced, keepdims = shape
    if x is None or keepdims:
        return x
    x = x.unsqueeze(-1) if reduced & COLUMNS else x
    return x.unsqueeze(-2) if reduced & ROWS else x
