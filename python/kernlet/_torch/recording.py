"""A GEMM, or a chain of two, as a node of autograd's graph."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import torch

from kernlet._errors import Error
from kernlet._torch.backward import Record
from kernlet._torch.derived import Derived
from kernlet._torch.inputs import for_matrix
from kernlet._torch.steps import Options, is_traced


class NoDerivativeError(Error, RuntimeError):
    """A derivative that kernlet does not take was asked for."""


class KernletGemm(torch.autograd.Function):
    """Its inputs are those of each stage, but for a later stage's A.

    Its outputs are the last stage's results, and then all else that the forward pass made. Those
    tie the gradients to the inputs, so that a second derivative cannot go unnoticed.
    """

    @staticmethod
    def forward(ctx: Any, stages: tuple[Derived, ...], options: Options, *inputs: Any) -> Any:
        records, kept = [], []
        outputs: tuple[Any, ...] = ()
        for derived in stages:
            count = len(derived.wanted) - bool(outputs)
            own, inputs = outputs[:1] + inputs[:count], inputs[count:]
            results = derived.forward(own, options)
            outputs = results + outputs
            kept += [x if keep else None for x, keep in zip(own + results, derived.keeps)]  # noqa: B905
            shapes = [getattr(x, "shape", None) for x in own]
            layouts = [bool(b.stride(-2) == 1) for b in own[1 : derived.matrices]]
            records.append(
                Record(derived, options, shapes, layouts, own[0].device, not is_traced())
            )
        ctx.records = records
        ctx.others = [None if isinstance(x, torch.Tensor) else x for x in kept]
        ctx.save_for_backward(*[x if isinstance(x, torch.Tensor) else None for x in kept])
        ctx.set_materialize_grads(False)
        return outputs

    @staticmethod
    def backward(ctx: Any, *incoming: Any) -> Any:
        incoming = incoming[: ctx.records[-1].derived.count]
        if not torch.is_grad_enabled():
            return None, None, *_gradients(_restore(ctx), incoming)
        records = _restore(ctx)
        read = [x for record in records for x in record.values] + list(incoming)
        with torch.no_grad():
            gradients = _gradients(records, incoming)
        read = [x for x in read if isinstance(x, torch.Tensor)]
        name = ctx.records[-1].derived.name
        return None, None, *_Refusal.apply(name, len(gradients), *gradients, *read)


class _Refusal(torch.autograd.Function):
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
    values = [y if x is None else x for x, y in zip(ctx.saved_tensors, ctx.others, strict=True)]
    # Each can then be freed as soon as it has been used.
    if not is_traced():
        ctx.maybe_clear_saved_tensors()
    records = []
    for record in ctx.records:
        count = len(record.derived.keeps)
        records.append(dataclasses.replace(record, values=values[:count]))
        del values[:count]
    return records


def _gradients(records: list[Record], incoming: Sequence[Any]) -> list[Any]:
    record = records.pop()
    parts = _through_epilogue(record, incoming)
    if not records:
        return _through_product(record, parts, with_a=True)
    _, *later = _through_product(record, parts, with_a=False)
    first = records.pop()
    if not record.derived.wanted[0]:
        return [None] * len(first.shapes) + later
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
    product = for_matrix(last), b.mT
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
    return [record.finish(i, x) if with_a or i else None for i, x in enumerate(gradients)]
