"""Timing a launch or a GEMM, and choosing the fastest way to launch a kernel."""

import contextlib
import functools
import inspect
import itertools
import math
import sys
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from kernlet import _core
from kernlet._errors import ArgumentTypeError, ArgumentValueError
from kernlet.gemm._chain import Chain

Function = Callable[..., _core.Launcher | None]


class Occupancy(NamedTuple):
    """The blocks that one multiprocessor holds, why no more, and their share of its warps."""

    blocks: int
    limit: str
    fraction: float


class Trial(NamedTuple):
    """A choice with its time, or else with why it was dropped."""

    choice: dict[str, object]
    microseconds: float | None
    dropped: str | None


def _definition(function: Function) -> str:
    """Its text, or its bytecode if it was typed at a prompt."""
    try:
        return inspect.getsource(function)
    except (OSError, TypeError):
        code = getattr(function, "__code__", None)
        return repr((code.co_code, code.co_consts, code.co_names) if code else function)


class Autotuned(_core._Autotuner):
    """A function that gives a launcher for each choice. A call launches the fastest."""

    def __init__(self, function: Function, values: dict[str, list[object]]) -> None:
        name = getattr(function, "__name__", "the function")
        signature = inspect.signature(function)
        if "self" in signature.parameters:
            raise ArgumentTypeError(
                f"{name} is a method, and an autotuned function takes only the kernel's arguments. "
                f"In __init__, write self.tuned = autotune(...)(self.{name})."
            )
        try:
            signature.bind_partial(**values)
        except TypeError as error:
            raise ArgumentTypeError(
                f"{name} {error}. Give it a keyword-only parameter for each kind of choice."
            ) from None
        inputs = [p for p in signature.parameters.values() if p.name not in values]
        self._inputs = signature.replace(parameters=inputs)
        self._choices = [
            dict(zip(values, choice, strict=True)) for choice in itertools.product(*values.values())
        ]
        labels = [", ".join(f"{k}={v!r}" for k, v in choice.items()) for choice in self._choices]
        is_variadic = any(p.kind == p.VAR_POSITIONAL for p in inputs)
        arity = sum(p.kind <= p.POSITIONAL_OR_KEYWORD for p in inputs)
        super().__init__(name, _definition(function), labels, arity, is_variadic)
        self._function, self._name = function, name
        functools.update_wrapper(self, function)

    @property
    def trials(self) -> list[Trial]:
        """Of the latest tuning: the fastest first, and then those that were dropped."""
        return [
            Trial(dict(self._choices[index]), None if dropped else time, dropped or None)
            for index, time, dropped in self._trials()
        ]

    @property
    def best(self) -> dict[str, object] | None:
        """The fastest choice of the latest tuning."""
        return next((trial.choice for trial in self.trials if not trial.dropped), None)

    def _bind(self, args: tuple[object, ...], keywords: dict[str, object]) -> tuple[object, ...]:
        try:
            bound = self._inputs.bind(*args, **keywords)
        except TypeError as error:
            raise ArgumentTypeError(f"{self._name}{self._inputs}: {error}.") from None
        if bound.kwargs:
            raise ArgumentTypeError(
                f"{self._name}: {min(bound.kwargs)} is neither a choice nor one of the kernel's "
                "arguments. Take those by position."
            )
        bound.apply_defaults()
        return bound.args

    def _make(self, index: int, args: tuple[object, ...]) -> _core.Launcher | str | None:
        try:
            launcher = self._function(*args, **self._choices[index])
        except ArgumentValueError as error:
            return str(error)
        if launcher is not None and not isinstance(launcher, _core.Launcher):
            raise ArgumentTypeError(
                f"{self._name} must return kernel[grid, block] or None, and gave {launcher!r}."
            )
        return launcher


def autotune(**choices: Iterable[object]) -> Callable[[Function], Autotuned]:
    """Decorates a function of a kernel's arguments and one choice, which returns a launcher."""
    for name, given in choices.items():
        if isinstance(given, (str, bytes)) or not isinstance(given, Iterable):
            raise ArgumentTypeError(f"autotune: {name} is {given!r}. Give a list of its values.")
    most = _core._MOST_CHOICES
    values = {name: list(itertools.islice(given, most + 1)) for name, given in choices.items()}
    if not values or not 0 < math.prod(map(len, values.values())) <= most:
        raise ArgumentValueError(
            f"autotune takes 1 to {most} combinations of values. List some for each name, as in "
            "autotune(block=[128, 256])."
        )
    return lambda function: Autotuned(function, values)


def benchmark(subject: Any, /, *args: Any, **options: Any) -> float:
    """The median microseconds of one call, with a cold L2 cache. The arrays stay as they were.

    It takes a launcher, an autotuned function, or a GEMM with the options of its call.
    """
    if isinstance(subject, Autotuned):
        return _core._benchmark_launch(subject, subject._bind(args, options))
    if isinstance(subject, _core.Launcher) and not options:
        return _core._benchmark_launch(subject, args)
    if not isinstance(subject, (_core._GemmFunction, Chain)):
        raise ArgumentTypeError(
            f"benchmark got {subject!r}{' with keywords' if options else ''}. Pass "
            "kernel[grid, block] and its arguments, an autotuned function, or a GEMM."
        )
    torch = sys.modules.get("torch")
    with torch.no_grad() if torch else contextlib.nullcontext():
        if options.get("out") is None:
            options["out"] = subject(*args, **options)
        return _core._benchmark_calls(lambda: subject(*args, **options))
