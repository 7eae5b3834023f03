"""A GEMM, or a chain of two, as a node of autograd's graph."""

from collections.abc import Sequence
from typing import Any

import torch

from kernlet import _core
from kernlet._errors import Error
from kernlet._torch.backward import Record
from kernlet._torch.inputs import for_matrix
from kernlet._torch.steps import is_traced


class NoDerivativeError(Error, RuntimeError):
    """A derivative that kernlet does not take was asked for."""


class KernletGemm(torch.autograd.Function):  # type: ignore[misc]
    """Its inputs are the stages, and then those of each, flattened, but for a later stage's A.

    Its outputs are the last stage's results, and then all else that the forward pass made. Those
    tie the gradients to the inputs, so that a second derivative cannot go unnoticed.
    """

    forward = staticmethod(_core._run_stages)

    @staticmethod
    def backward(ctx: Any, *incoming: Any) -> Any:
        derived = ctx.stages[-1].derived
        incoming, records = incoming[: derived.count], _restore(ctx)
        if not torch.is_grad_enabled():
            return None, *_gradients(records, incoming)
        read = [x for record in records for x in record.values] + list(incoming)
        with torch.no_grad():
            gradients = _gradients(records, incoming)
        read = [x for x in read if isinstance(x, torch.Tensor)]
        return None, *_Refusal.apply(derived.name, len(gradients), *gradients, *read)


# Function.apply takes microseconds to unwrap the tensors of torch.func, which plain ones are not.
apply_to_plain_tensors = super(torch.autograd.Function, KernletGemm).apply


class _Refusal(torch.autograd.Function):  # type: ignore[misc]
    """Passes gradients on, as functions of the other tensors that cannot be differentiated."""

    @staticmethod
    def forward(ctx: Any, name: str, count: int, *tensors: Any) -> Any:
        ctx.gemm = name
        return tuple(x if x is None else x.detach() for x in tensors[:count])

    @staticmethod
    def backward(ctx: Any, *_: Any) -> Any:
        raise NoDerivativeError(
            f"{ctx.gemm}: a GEMM has no second derivative, so its gradients cannot be "
            "differentiated. Write this part of the model with torch's own operators."
        )


def _restore(ctx: Any) -> list[Record]:
    tensors, numbers = iter(ctx.saved_tensors), iter(ctx.numbers)
    # Each can then be freed as soon as it has been used.
    if not is_traced():
        ctx.maybe_clear_saved_tensors()
    return [Record(stage, tensors, numbers) for stage in ctx.stages]


def _gradients(records: list[Record], incoming: Sequence[Any]) -> list[Any]:
    record = records.pop()
    parts = _through_epilogue(record, incoming)
    if not records:
        return _through_product(record, parts, with_a=True)
    _, *later = _through_product(record, parts, with_a=False)
    first = records.pop()
    if not record.derived.wanted[0]:
        return [None] * first.stage.count + later
    parts = _through_both(first, record, parts[: record.derived.matrices - 1])
    return _through_product(first, parts, with_a=True) + later


def _through_epilogue(record: Record, incoming: Sequence[Any]) -> list[Any]:
    backward = record.derived.backward(tuple(x is not None for x in incoming))
    assert backward
    return record.epilogue_gradients(backward, incoming)


def _through_both(first: Record, second: Record, accumulators: list[Any]) -> list[Any]:
    """From the second's accumulators to the first's, with the first's derivative as an epilogue."""
    *others, last = accumulators
    backward = first.derived.fused(any(x is not None for x in others))
    b = second.values[len(accumulators)]
    if last is None or not backward or last.shape[:-2] != second.shapes[0][:-2]:
        hidden = second.finish(0, second.a_gradient(accumulators))
        return _through_epilogue(
            first, [hidden.to(getattr(torch, first.derived.forward.dtypes[0]))]
        )
    product = second.in_groups(for_matrix(last)), b.mT
    return first.epilogue_gradients(backward, [second.a_gradient(others)], product)


def _through_product(record: Record, parts: list[Any], with_a: bool) -> list[Any]:
    """Every input's gradient, from those of the accumulators and operands."""
    wanted, matrices = record.derived.wanted, record.derived.matrices
    del record.values[matrices:]
    accumulators = parts[: matrices - 1]
    gradients = [
        record.a_gradient(accumulators) if with_a and wanted[0] else None,
        *(
            record.b_gradient(position, x) if wanted[position] and x is not None else None
            for position, x in enumerate(accumulators, 1)
        ),
        *parts[matrices - 1 :],
    ]
    record.values[0] = None
    finished = [record.finish(i, x) if with_a or i else None for i, x in enumerate(gradients)]
    return finished + [None] * (record.stage.count - len(finished))
