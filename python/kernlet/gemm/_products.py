"""The callables. The core takes a call by itself once `_bind` has seen one of its kind."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from kernlet import _core
from kernlet._errors import ArgumentTypeError
from kernlet.gemm._values import Value, to_node

OPTIONS = ("out", "out_dtype", "engine", "tf32", "stream")
Parameter = inspect.Parameter
Bound = tuple[_core._Gemm | None, tuple[object, ...]]


class Product(_core._Product):
    __name__: str
    _inputs: inspect.Signature

    def _traced(self, count: int) -> _core._Gemm | None:
        """None stands for the NVFP4 product."""
        return None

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
        return self._traced(len(bound.args) - 2), bound.args

    def compile(
        self, *args: object, arch: str | None = None, **keywords: object
    ) -> _core.CompiledKernel:
        """Compiles what the same call would run. With `arch` it needs no GPU, and takes host arrays."""
        return _core._compile_product(*self._bind(args, keywords), keywords, arch)


class Fused(Product):
    """A product and its epilogue. Call it as f(a, b, *operands, out=, out_dtype=, engine=)."""

    __module__ = "kernlet.gemm"

    def __init__(self, function: Callable[..., object]) -> None:
        super().__init__()
        if not callable(function):
            raise ArgumentTypeError(
                f"gemm.fused takes a function, got a {type(function).__name__}."
            )
        self.__name__ = type(function).__name__
        functools.update_wrapper(self, function, updated=())
        self._function = function
        self._by_count: dict[int, _core._Gemm] = {}
        # A keyword-only parameter keeps its default, and is no operand.
        parameters = inspect.signature(function).parameters.values()
        self._parameters = [
            p for p in parameters if p.kind != p.KEYWORD_ONLY or p.default is p.empty
        ]
        if not self._parameters or any(p.kind > p.VAR_POSITIONAL for p in self._parameters):
            raise ArgumentTypeError(
                f"{self.__name__}: an epilogue takes the accumulator and then its operands, all by position."
            )
        operands = [p for i, p in enumerate(self._parameters) if i or p.kind == p.VAR_POSITIONAL]
        names = {p.name for p in operands}
        if names & {*OPTIONS, "arch"}:
            raise ArgumentTypeError(
                f"{self.__name__}: {', '.join(OPTIONS)} and arch are options of the call. Rename the operand."
            )
        by_name = not names & {"a", "b"} and all(p.kind != p.POSITIONAL_ONLY for p in operands)
        kind = Parameter.POSITIONAL_OR_KEYWORD if by_name else Parameter.POSITIONAL_ONLY
        matrices = [Parameter(name if by_name else f"matrix_{name}", kind) for name in "ab"]
        self._inputs = inspect.Signature(
            [*matrices, *(p.replace(annotation=p.empty) for p in operands)]
        )
        self.__signature__ = self._inputs

    def _traced(self, count: int) -> _core._Gemm:
        def trace(nodes: list[_core._Node]) -> _core._Node:
            result = self._function(*map(Value, nodes))
            if result is None or isinstance(result, (tuple, list)):
                raise ArgumentTypeError(
                    f"{self.__name__} must return one value, and gave {result!r}."
                )
            return to_node(result)

        if count not in self._by_count:
            named = [p.name for p in self._parameters[1:] if p.kind != p.VAR_POSITIONAL]
            names = named + [f"operand {i + 1}" for i in range(len(named), count)]
            self._by_count.setdefault(count, _core._trace(self.__name__, names, trace))
        return self._by_count[count]

    def __reduce__(self) -> str | tuple[object, ...]:
        from kernlet import _pickle

        if self is matmul:
            return "matmul"
        if any(p.kind == p.VAR_POSITIONAL for p in self._parameters):
            raise ArgumentTypeError(
                f"{self.__name__} cannot be pickled. Name its operands one by one."
            )
        names = [p.name for p in self._parameters]
        defaults = {p.name: p.default for p in self._parameters if p.default is not p.empty}
        steps = self._traced(len(names) - 1).steps()
        return _pickle.load_fused, (1, self.__name__, names, defaults, steps)

    def __repr__(self) -> str:
        return f"<kernlet.gemm.Fused {self.__name__}{self._inputs}>"


class Nvfp4Product(Product):
    """alpha * (a @ b) in block-scaled FP4: nvfp4_matmul(a, b, a_scale, b_scale, alpha, out=, ...)."""

    def __init__(self) -> None:
        super().__init__()
        self.__name__, self.__module__ = "nvfp4_matmul", "kernlet.gemm"
        self._inputs = inspect.signature(lambda a, b, a_scale, b_scale, alpha=1.0: None)
        self.__signature__ = self._inputs

    def __reduce__(self) -> str:
        return self.__name__


def fused(function: Callable[..., object]) -> Fused:
    """Decorates f(acc, *operands), which is traced at the first call and applied to each item."""
    return Fused(function)


@fused
def matmul(acc: Value) -> Value:
    """a @ b: matmul(a, b, *, out=None, out_dtype=None, engine="auto", tf32=False, stream=None)."""
    return acc


matmul.__module__ = "kernlet.gemm"
nvfp4_matmul = Nvfp4Product()


def quantize_nvfp4(x: object) -> tuple[Any, Any, Any]:
    """(values, scales, factor) of a (rows, K) matrix, as arrays of its library.

    A product's alpha is one operand's factor times the other's.
    """
    return _core._quantize_nvfp4(x)
