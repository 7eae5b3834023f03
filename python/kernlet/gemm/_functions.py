"""The callables. The core takes a call by itself once `_bind` has seen one of its kind."""

import functools
import inspect
from collections.abc import Callable, Iterable
from typing import Any, overload

from kernlet import _core
from kernlet._damage import Checksummed, refusing_damage
from kernlet._errors import ArgumentTypeError, ArgumentValueError
from kernlet.gemm._values import Value, apply, to_node

OPTIONS = ("out", "out_dtype", "engine", "tf32", "stream")
Parameter = inspect.Parameter
Bound = tuple[_core._Gemm, tuple[object, ...]]


class GemmFunction(_core._GemmFunction):
    __name__: str
    _inputs: inspect.Signature

    def _traced(self, inputs: int) -> _core._Gemm:
        """The core's GEMM, for a call with that many inputs."""
        raise NotImplementedError

    def _bind(self, args: tuple[object, ...], keywords: dict[str, object]) -> Bound:
        try:
            bound = self._inputs.bind(
                *args, **{k: v for k, v in keywords.items() if k not in OPTIONS}
            )
        except TypeError as error:
            raise ArgumentTypeError(
                f"{self.__name__}{self._inputs}: {error}. The options are {', '.join(OPTIONS)}."
            ) from None
        bound.apply_defaults()
        return self._traced(len(bound.args)), bound.args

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
        self._by_count: dict[int, _core._Gemm] = {}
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

    def _traced(self, inputs: int) -> _core._Gemm:
        def trace(nodes: list[_core._Node]) -> _core._Node:
            result = self._function(*map(Value, nodes))
            if result is None or isinstance(result, (tuple, list)):
                raise ArgumentTypeError(
                    f"{self.__name__} must return one value, and gave {result!r}."
                )
            return to_node(result)

        count = inputs - 1 - self._weights
        if count not in self._by_count:
            named = [
                p.name for p in self._parameters[self._weights :] if p.kind != p.VAR_POSITIONAL
            ]
            names = named + [f"operand {i + 1}" for i in range(len(named), count)]
            traced = _core._trace(self.__name__, names, trace, self._weights)
            self._by_count.setdefault(count, traced)
        return self._by_count[count]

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
        steps = self._traced(len(names) + 1).steps()
        parts = map(Checksummed, (names, defaults, steps, self._weights))
        return load_fused, (1, self.__name__, *parts)

    def __repr__(self) -> str:
        return f"<kernlet.gemm.Fused {self.__name__}{self._inputs}>"


def load_fused(
    version: int,
    name: str,
    names: list[str],
    defaults: dict[str, Any],
    steps: list[Any],
    weights: int = 1,
) -> Fused:
    def replay(*inputs: Value) -> object:
        # Dicts, in which a negative index is an error.
        values: dict[int, object] = {}
        by_position = dict(enumerate(inputs))
        for step, (operation, indices, number) in enumerate(steps):
            if operation in ("input", "constant"):
                values[step] = by_position[number] if operation == "input" else number
            else:
                values[step] = apply(operation, *(values[index] for index in indices))
        return values[len(steps) - 1]

    with refusing_damage("epilogue", version):
        if not set(defaults) <= set(names):
            raise ValueError("A default has no parameter.")
        kind = Parameter.POSITIONAL_OR_KEYWORD
        parameters = [Parameter(n, kind, default=defaults.get(n, Parameter.empty)) for n in names]
        replay.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        replay.__name__ = replay.__qualname__ = name
        loaded = Fused(replay, weights)
        loaded._traced(len(names) + 1)
        return loaded


load_fused.__module__ = "kernlet._pickle"


class Nvfp4Matmul(GemmFunction):
    """alpha * (a @ b) in block-scaled FP4: nvfp4_matmul(a, b, a_scale, b_scale, alpha, ...)."""

    def __init__(self) -> None:
        super().__init__()
        self.__name__, self.__module__ = "nvfp4_matmul", "kernlet.gemm"
        self._inputs = inspect.signature(lambda a, b, a_scale, b_scale, alpha=1.0: None)
        self.__signature__ = self._inputs

    def _traced(self, inputs: int) -> _core._Gemm:
        return _core._nvfp4_gemm()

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
