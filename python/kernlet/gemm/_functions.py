"""The callables. The core takes a call by itself once `_bind` has seen one of its kind."""

import contextlib
import functools
import importlib
import inspect
import itertools
import sys
import weakref
from collections.abc import Callable, Iterable
from typing import Any, overload

from kernlet import _core
from kernlet._damage import Checksummed, refusing_damage
from kernlet._errors import ArgumentTypeError, ArgumentValueError
from kernlet._imported import imported
from kernlet.gemm._values import Value, apply, to_node

OPTIONS = ("out", "out_dtype", "engine", "tf32", "stream")
Parameter = inspect.Parameter
Bound = tuple[_core._Gemm, tuple[object, ...]]
# For each operand, whether it is None. A function is traced once for each of these.
Absent = tuple[bool, ...]
# A pickle holds a trace for each way to make this many of the operands None.
MOST_OPTIONAL = 6

# torch.compile can hold a string as a constant, and finds the function again by it.
by_token: "weakref.WeakValueDictionary[str, Fused]" = weakref.WeakValueDictionary()
_serials = itertools.count()


def is_compiling() -> bool:
    """Whether torch.compile is reading the caller's bytecode."""
    torch = imported("torch")
    return torch is not None and bool(torch.compiler.is_dynamo_compiling())


def is_exporting() -> bool:
    """Whether torch.export is running the caller. Its tensors show that torch has been imported."""
    return bool(sys.modules["torch"].compiler.is_exporting())


@functools.cache
def torch_calls() -> Any:
    """An import statement would cost each call a microsecond."""
    return importlib.import_module("kernlet._torch.calls")


def eagerly(method: Callable[..., Any], *args: object) -> Any:
    """After a graph break, torch.compile would try to trace the methods that the core calls."""
    from kernlet._torch import compiling

    return compiling.eagerly(method, args, {})


class GemmFunction(_core._GemmFunction):
    __name__: str
    _inputs: inspect.Signature
    # How many inputs it has, if that is fixed.
    _positional: int | None = None

    def _traced(self, inputs: tuple[object, ...]) -> Bound:
        """The core's GEMM for these inputs, and those of them that it takes."""
        raise NotImplementedError

    def _call_torch(
        self, traced: _core._Gemm, inputs: tuple[Any, ...], keywords: dict[str, Any]
    ) -> Any:
        """The core hands over a call that autograd, autocast or a tracer has a say in."""
        raise NotImplementedError

    def _bind(self, args: tuple[object, ...], keywords: dict[str, object]) -> Bound:
        if is_compiling():
            return eagerly(self._bind, args, keywords)  # type: ignore[no-any-return]
        if len(args) == self._positional and not (keywords and keywords.keys() - OPTIONS):
            return self._traced(args)  # Signature.bind takes microseconds.
        try:
            bound = self._inputs.bind(
                *args, **{k: v for k, v in keywords.items() if k not in OPTIONS}
            )
        except TypeError as error:
            raise ArgumentTypeError(
                f"{self.__name__}{self._inputs}: {error}. The options are {', '.join(OPTIONS)}."
            ) from None
        bound.apply_defaults()
        return self._traced(bound.args)

    def compile(
        self, *args: object, arch: str | None = None, **keywords: object
    ) -> _core.CompiledKernel:
        """Compiles what the same call would run. With `arch` it needs no GPU or GPU arrays."""
        return _core._compile_gemm(*self._bind(args, keywords), keywords, arch)

    def precompile(
        self,
        *args: object,
        rows: Iterable[int] = range(1, 8193),
        arch: str | None = None,
        **keywords: object,
    ) -> int:
        """Compiles every kernel that calls like this one need where M is in `rows`.

        It gives their number. With `arch` it needs no GPU, and covers every GPU of that kind.
        """
        return _core._precompile_gemm(*self._bind(args, keywords), keywords, rows, arch)

    def plan(self, *args: object, arch: str | None = None, **keywords: object) -> _core.Plan:
        """What the same call would do. It compiles nothing, and with `arch` it needs no GPU."""
        return _core._plan_gemm(*self._bind(args, keywords), keywords, arch)

    def _plans(self, *args: object, arch: str | None = None, **keywords: object) -> _core._Plans:
        """Every valid plan for the same call, the likeliest first. A test can force each one."""
        return _core._list_plans(*self._bind(args, keywords), keywords, arch)


class Fused(GemmFunction):
    """A GEMM and its epilogue. Call it as f(a, b, *operands, out=, out_dtype=, engine=)."""

    __module__ = "kernlet.gemm"

    def __init__(self, function: Callable[..., object], weights: int = 1) -> None:
        super().__init__()
        if not callable(function):
            raise ArgumentTypeError(
                f"gemm.fused takes a function, got a {type(function).__name__}."
            )
        if type(weights) is not int or weights not in (1, 2):
            raise ArgumentValueError(f"gemm.fused: weights is 1 or 2, got {weights!r}.")
        self.__name__ = type(function).__name__
        functools.update_wrapper(self, function, updated=())
        self._function, self._weights = function, weights
        self._traces: dict[Absent, _core._Gemm] = {}
        self._token = str(next(_serials))
        by_token[self._token] = self
        # A keyword-only parameter keeps its default, and is no operand.
        parameters = inspect.signature(function).parameters.values()
        self._parameters = [
            p for p in parameters if p.kind != p.KEYWORD_ONLY or p.default is p.empty
        ]
        self._variadic = any(p.kind == p.VAR_POSITIONAL for p in self._parameters)
        too_few = len(self._parameters) < weights and not self._variadic
        if too_few or any(p.kind > p.VAR_POSITIONAL for p in self._parameters):
            first = "the accumulator" if weights == 1 else "both accumulators"
            raise ArgumentTypeError(
                f"{self.__name__}: an epilogue takes {first} and then its operands, "
                "all by position."
            )
        self.__signature__ = self._inputs = self._call_signature()
        self._positional = None if self._variadic else len(self._inputs.parameters)

    def _call_signature(self) -> inspect.Signature:
        operands = [
            p.replace(annotation=p.empty)
            for i, p in enumerate(self._parameters)
            if i >= self._weights or p.kind == p.VAR_POSITIONAL
        ]
        names = {p.name for p in operands}
        if names & {*OPTIONS, "arch"}:
            raise ArgumentTypeError(
                f"{self.__name__}: {', '.join(OPTIONS)} and arch are options of the call. "
                "Rename the operand."
            )
        matrices = ["a", "b"] if self._weights == 1 else ["a", "b1", "b2"]
        by_name = names.isdisjoint(matrices) and all(p.kind != p.POSITIONAL_ONLY for p in operands)
        kind = Parameter.POSITIONAL_OR_KEYWORD if by_name else Parameter.POSITIONAL_ONLY
        prefix = "" if by_name else "matrix_"
        return inspect.Signature(
            [*(Parameter(prefix + name, kind) for name in matrices), *operands]
        )

    def _traced(self, inputs: tuple[object, ...]) -> Bound:
        matrices, operands = inputs[: 1 + self._weights], inputs[1 + self._weights :]
        absent = tuple([x is None for x in operands])
        if True in absent:
            inputs = (*matrices, *(x for x in operands if x is not None))
        return self._traces.get(absent) or self._trace(absent), inputs

    def _trace(self, absent: Absent) -> _core._Gemm:
        def call(nodes: tuple[_core._Node, ...]) -> _core._Node | tuple[_core._Node, ...]:
            values = map(Value, nodes)
            inputs = [None if x else next(values) for x in (False,) * self._weights + absent]
            result = self._function(*inputs)
            results = result if isinstance(result, tuple) else (result,)
            if any(x is None or isinstance(x, (tuple, list)) for x in results):
                raise ArgumentTypeError(
                    f"{self.__name__} must return one value or a tuple of them, "
                    f"and gave {result!r}."
                )
            return tuple(map(to_node, results)) if isinstance(result, tuple) else to_node(result)

        if absent not in self._traces:
            named = [
                p.name for p in self._parameters[self._weights :] if p.kind != p.VAR_POSITIONAL
            ]
            names = named + [f"operand {i + 1}" for i in range(len(named), len(absent))]
            present = [name for name, x in zip(names, absent, strict=True) if not x]
            self._traces.setdefault(
                absent, _core._trace(self.__name__, present, call, self._weights)
            )
        return self._traces[absent]

    def __call__(self, *args: object, **keywords: object) -> Any:
        if is_compiling():
            from kernlet._torch import compiling

            return compiling.call(self, args, keywords)
        return _core._GemmFunction.__call__(self, *args, **keywords)  # type: ignore[arg-type]

    def _call_torch(
        self, traced: _core._Gemm, inputs: tuple[Any, ...], keywords: dict[str, Any]
    ) -> Any:
        if is_compiling():
            return eagerly(self._call_torch, traced, inputs, keywords)
        if is_exporting():
            from kernlet._torch import compiling

            return compiling.exported(traced, inputs, keywords)
        results = torch_calls().call(traced, inputs, keywords)
        return results if traced.gives_tuple else results[0]

    def tune(self, *args: object, **keywords: object) -> list[tuple[str, float]]:
        """Measures plans for the same call, and gives them with their microseconds, fastest first.

        The winner is kept in the cache, and later calls of these sizes use it.
        """
        return _core._tune_gemm(*self._bind(args, keywords), keywords)

    def __reduce__(self) -> str | tuple[object, ...]:
        if self is matmul:
            return "matmul"
        if self._variadic:
            raise ArgumentTypeError(
                f"{self.__name__} cannot be pickled. Name its operands one by one."
            )
        names = [p.name for p in self._parameters]
        defaults = {p.name: p.default for p in self._parameters if p.default is not p.empty}
        parts = map(Checksummed, (names, defaults, self._outlines(), self._weights))
        return load_fused, (2, self.__name__, *parts)

    def _outlines(self) -> dict[Absent, object]:
        """The traces so far, and any others that a later call may need and that succeed."""
        operands = self._parameters[self._weights :]
        likeliest = sorted(range(len(operands)), key=lambda i: operands[i].default is not None)
        optional = likeliest[:MOST_OPTIONAL]
        for flags in itertools.product((False, True), repeat=len(optional)):
            chosen = set(itertools.compress(optional, flags))
            # The function is the user's, and may fail in any way on a None that it does not expect.
            with contextlib.suppress(Exception):
                self._trace(tuple(i in chosen for i in range(len(operands))))
        if not self._traces:
            self._trace((False,) * len(operands))
        return {absent: traced.outline() for absent, traced in self._traces.items()}

    def __repr__(self) -> str:
        return f"<kernlet.gemm.Fused {self.__name__}{self._inputs}>"


_core._call_directly(Fused)


def load_fused(
    version: int,
    name: str,
    names: list[str],
    defaults: dict[str, Any],
    stored: Any,
    weights: int = 1,
) -> Fused:
    """`stored` is a list of steps in version 1, and the outline of each trace in version 2."""

    def replay(*inputs: Value | None) -> object:
        if version > 1:
            absent = [name for name, x in zip(names, inputs, strict=True) if x is None]
            raise ArgumentTypeError(
                f"{name} was unpickled, and holds no trace for None as "
                f"{' and '.join(absent) or 'no operand'}. Make such a call before pickling it."
            )
        # Dicts, in which a negative index is an error.
        values: dict[int, Any] = {}
        by_position = dict(enumerate(inputs))
        for step, (operation, indices, number) in enumerate(stored):
            operands = [values[index] for index in indices]
            if operation in ("input", "constant"):
                values[step] = by_position[number] if operation == "input" else number
            elif operation == "add" and [x is None for x in operands] in ([0, 1], [1, 0]):
                values[step] = next(x for x in operands if x is not None)
            else:
                values[step] = apply(operation, *operands)
        return values[len(stored) - 1]

    with refusing_damage("epilogue", version, newest=2):
        if not set(defaults) <= set(names):
            raise ValueError("A default has no parameter.")
        kind = Parameter.POSITIONAL_OR_KEYWORD
        parameters = [Parameter(n, kind, default=defaults.get(n, Parameter.empty)) for n in names]
        replay.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        replay.__name__ = replay.__qualname__ = name
        loaded = Fused(replay, weights)
        if version == 1:
            loaded._trace((False,) * (len(names) - weights))
        else:
            loaded._traces = {key: _core._from_outline(outline) for key, outline in stored.items()}
        return loaded


load_fused.__module__ = "kernlet._pickle"


class Nvfp4Matmul(GemmFunction):
    """alpha * (a @ b) in block-scaled FP4: nvfp4_matmul(a, b, a_scale, b_scale, alpha, ...)."""

    def __init__(self) -> None:
        super().__init__()
        self.__name__, self.__module__ = "nvfp4_matmul", "kernlet.gemm"
        self._inputs = inspect.signature(lambda a, b, a_scale, b_scale, alpha=1.0: None)
        self.__signature__ = self._inputs

    def _traced(self, inputs: tuple[object, ...]) -> Bound:
        return _core._nvfp4_gemm(), inputs

    def _call_torch(
        self, traced: _core._Gemm, inputs: tuple[Any, ...], keywords: dict[str, Any]
    ) -> Any:
        if is_compiling():
            return eagerly(self._call_torch, traced, inputs, keywords)
        return torch_calls().call_nvfp4(traced, inputs, keywords)

    def __reduce__(self) -> str:
        return self.__name__


@overload
def fused(function: Callable[..., object], *, weights: int = 1) -> Fused: ...
@overload
def fused(*, weights: int = 1) -> Callable[[Callable[..., object]], Fused]: ...
def fused(
    function: Callable[..., object] | None = None, *, weights: int = 1
) -> Fused | Callable[[Callable[..., object]], Fused]:
    """Decorates f(acc, *operands), which is traced at the first call and applied to each item.

    It returns a value or a tuple of them. It is traced again where other operands are None.
    With weights=2 it is f(acc1, acc2, *operands), and is called as f(a, b1, b2, *operands).
    """
    return (
        functools.partial(Fused, weights=weights) if function is None else Fused(function, weights)
    )


@fused
def matmul(acc: Value) -> Value:
    """a @ b: matmul(a, b, *, out=None, out_dtype=None, engine="auto", tf32=False, stream=None)."""
    return acc


matmul.__module__ = "kernlet.gemm"
nvfp4_matmul = Nvfp4Matmul()


def quantize_nvfp4(x: object) -> tuple[Any, Any, Any]:
    """(values, scales, factor) of a (rows, K) matrix, as arrays of its library.

    A GEMM's alpha is one operand's factor times the other's.
    """
    return _core._quantize_nvfp4(x)
