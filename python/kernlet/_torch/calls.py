"""A GEMM's call as an ordinary torch function, which obeys autocast and records gradients."""

import weakref
from typing import Any

import torch
from torch.autograd import forward_ad

from kernlet import _core
from kernlet._torch.backward import Stage
from kernlet._torch.derived import derive
from kernlet._torch.recording import KernletGemm, NoDerivativeError, apply_to_plain_tensors
from kernlet._torch.steps import (
    Options,
    Placeholder,
    Step,
    check,
    is_traced,
    result_dtypes,
    result_shapes,
)
from kernlet.gemm._results import is_a
from kernlet.gemm._wrappers import (
    WRAPPERS,
    Grouped,
    Quantized,
    flatten,
    in_groups_of,
)

Tensors = tuple[Any, ...]
_CASTABLE = (torch.float32, torch.float16, torch.bfloat16)
# Past this many sizes and layouts of one function, all are forgotten.
_MOST_KNOWN = 1024


def autocast(x: Any) -> Any:
    """A or a B, as torch.matmul would take it."""
    if isinstance(x, Grouped):
        return Grouped(autocast(x.matrix), x.ends, gather=x.gather)
    if isinstance(x, torch.Tensor) and x.dtype in _CASTABLE:
        device = x.device.type
        if device in ("cpu", "cuda") and torch.is_autocast_enabled(device):
            return x.to(torch.get_autocast_dtype(device))
    return x


def _shared(x: Any) -> Any:
    """Another library's array as a tensor on the same memory."""
    if isinstance(x, torch.Tensor) or not hasattr(x, "__dlpack__"):
        return x
    if not is_a(x, "numpy", "ndarray"):
        return torch.from_dlpack(x)
    if min(x.strides, default=0) < 0:  # torch has no such strides.
        x = x.copy()
    if x.dtype.isbuiltin == 2:  # NumPy cannot export ml_dtypes' types.
        return torch.from_dlpack(x.view(f"u{x.itemsize}")).view(getattr(torch, x.dtype.name))
    return torch.from_dlpack(x)


def for_autograd(x: Any, records: bool) -> Any:
    if isinstance(x, Grouped):
        return x._with_parts([for_autograd(y, records) for y in x._parts])
    if isinstance(x, Quantized):  # It has no gradient, even if its arrays are parameters.
        parts = map(_shared, x._parts)
        return x._with_parts([y.detach() if isinstance(y, torch.Tensor) else y for y in parts])
    tensor = _shared(x)
    # Autograd would not notice if another library changed an array before the backward pass.
    return tensor.clone() if records and tensor is not x else tensor


def refuse_tangents(name: str, inputs: Tensors) -> None:
    if forward_ad._current_level >= 0:
        for x in flatten(inputs)[1]:
            if isinstance(x, torch.Tensor) and forward_ad.unpack_dual(x).tangent is not None:
                raise NoDerivativeError(
                    f"{name}: a GEMM has no forward-mode derivative. Use backward()."
                )


def refuse_other_derivatives(name: str, inputs: Tensors) -> None:
    refuse_tangents(name, inputs)
    if torch._C._are_functorch_transforms_active():
        raise NoDerivativeError(f"{name}: a GEMM does not work under torch.func. Use backward().")


def _prepare(traced: _core._Gemm, inputs: Tensors, matrices: int, records: bool) -> Tensors:
    inputs = tuple([for_autograd(x, records) for x in inputs])
    refuse_other_derivatives(traced.name, inputs)
    if torch._C._is_any_autocast_enabled():
        return (*map(autocast, inputs[:matrices]), *inputs[matrices:])
    return inputs


def _options(keywords: dict[str, Any]) -> Options:
    return Options(keywords.get("engine", "auto"), bool(keywords.get("tf32")))


def _are_matrices(arrays: Tensors) -> bool:
    return all(isinstance(x, (torch.Tensor, *WRAPPERS)) and len(x.shape) > 1 for x in arrays)


def _key(inputs: Tensors, keywords: dict[str, Any]) -> object:
    """It is None for a call that must take the long way."""
    signature = _core._gradient_signature(inputs)
    if signature and keywords:
        return signature, *map(keywords.get, ("out_dtype", "engine", "tf32", "stream"))
    return signature


def _flat_inputs(stages: tuple[Stage, ...], inputs: Tensors) -> Tensors:
    if not stages[0].forms and not stages[-1].forms:
        return inputs
    first, second = inputs[: len(stages[0].shapes)], inputs[len(stages[0].shapes) :]
    later = flatten((in_groups_of(first[0], None), *second))[1][1:] if second else ()
    return flatten(first)[1] + later


def _record(last: _core._Gemm, key: object, stages: tuple[Stage, ...], inputs: Tensors) -> Tensors:
    outputs: Tensors = KernletGemm.apply(stages, *_flat_inputs(stages, inputs))
    if key:
        if len(last.recorded) >= _MOST_KNOWN:
            last.recorded.clear()
        last.recorded[key] = stages
    return outputs[: stages[-1].derived.count]


def _repeat(last: _core._Gemm, key: object, inputs: Tensors) -> Tensors | None:
    """A call like an earlier eager one goes straight to autograd, with the same stages."""
    if stages := last.recorded.get(key):
        outputs: Tensors = apply_to_plain_tensors(stages, *_flat_inputs(stages, inputs))
        return outputs[: stages[-1].derived.count]
    return None


def call(traced: _core._Gemm, inputs: Tensors, keywords: dict[str, Any]) -> Tensors:
    key = _key(inputs, keywords)
    if (results := _repeat(traced, key, inputs)) is not None:
        return results
    matrices, out_dtype = 1 + traced.weights, keywords.get("out_dtype")
    records = not any(traced.quantized) and _core._records_gradient(inputs)
    inputs = _prepare(traced, inputs, matrices, records)
    if not records:
        if is_traced():
            with torch.no_grad():
                step = Step(traced, result_dtypes(traced, inputs, out_dtype))
                return step(inputs, _options(keywords))
        results = _core._run_gemm(traced, inputs, keywords)
        return results if traced.gives_tuple else (results,)
    if any(isinstance(x, WRAPPERS) for x in inputs):
        check(traced, inputs, keywords)
    if isinstance(inputs[1], Grouped):
        raise NoDerivativeError(
            f"{traced.name}: a GEMM whose B is a Grouped has no derivative. Detach its inputs, or "
            "call it under torch.no_grad()."
        )
    if _are_matrices(inputs[:matrices]):
        stage = Stage(derive(traced, inputs, out_dtype), _options(keywords), inputs)
        return _record(traced, key, (stage,), inputs)
    check(traced, inputs, keywords)
    results = call(traced, _with_both_axes(inputs, matrices), keywords)
    return tuple(map(torch.Tensor.view, results, result_shapes(traced, *inputs[:2])))


def _with_both_axes(inputs: Tensors, matrices: int) -> Tensors:
    """The same call, with a vector as a matrix of one row or one column."""
    a, *weights = inputs[:matrices]

    def widen(x: Any) -> Any:
        if not isinstance(x, torch.Tensor) or x.dim() == 0:
            return x
        x = x.unsqueeze(-1) if len(weights[0].shape) == 1 else x
        return x.unsqueeze(-2) if len(a.shape) == 1 else x

    return (
        a[None] if len(a.shape) == 1 else a,
        *(b[:, None] if len(b.shape) == 1 else b for b in weights),
        *map(widen, inputs[matrices:]),
    )


def call_chain(
    head: _core._Gemm, tail: _core._Gemm, first: Tensors, second: Tensors, keywords: dict[str, Any]
) -> Tensors:
    """`second` are the second's inputs after A."""
    key = _key(first + second, keywords)
    key = key and (key, weakref.ref(head))
    if (results := _repeat(tail, key, first + second)) is not None:
        return results
    shared = {**keywords, "out": None, "out_dtype": None}
    records = _core._records_gradient(first + second)
    first = _prepare(head, first, 1 + head.weights, records)
    second = _prepare(tail, second, tail.weights, records)
    is_joined = (
        _are_matrices(first[: 1 + head.weights] + second[: tail.weights])
        and not any(head.quantized + tail.quantized)
        and not any(isinstance(b, Grouped) for b in (first[1], second[0]))
    )
    if not is_joined or not _core._records_gradient(first) or keywords.get("stream") is not None:
        (result,) = call(head, first, shared)
        return call(tail, (in_groups_of(first[0], result), *second), keywords)
    check(head, first, shared)
    one = Stage(derive(head, first, None), _options(keywords), first)
    (shape,) = result_shapes(head, *first[:2])
    hidden = Placeholder(torch.Size(shape), getattr(torch, one.derived.forward.dtypes[0]))
    inputs = in_groups_of(first[0], hidden), *second
    two = Stage(derive(tail, inputs, keywords.get("out_dtype")), one.options, inputs)
    return _record(tail, key, (one, two), first + second)


def call_nvfp4(traced: _core._Gemm, inputs: Tensors, keywords: dict[str, Any]) -> Any:
    """Packed values have no gradient, so only alpha can need one."""
    *packed, alpha = inputs
    if not _core._records_gradient((packed[0], alpha)):
        return _core._run_gemm(traced, inputs, keywords)
    (dtype,) = _core._check_gemm(traced, inputs, keywords)
    sums = _core._run_gemm(traced, (*packed, 1.0), {**keywords, "out_dtype": "float32"})
    return (sums * alpha.reshape(())).to(getattr(torch, dtype))
