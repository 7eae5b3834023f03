"""The functions of an epilogue that know an item's place: indices, pairs and reductions."""

from kernlet import _core
from kernlet.gemm._values import Operand, Value, apply, to_node


def row() -> Value:
    """The item's row. It stays exact through +, -, * and comparisons with integers."""
    return apply("row")


def column() -> Value:
    """The item's column, among those of the values that it meets. It is exact, as row() is."""
    return apply("column")


def pairs(x: Operand) -> tuple[Value, Value]:
    """The even and the odd columns, each half as wide."""
    return apply("even", x), apply("odd", x)


def interleave(a: Operand, b: Operand) -> Value:
    """A value twice as wide, whose even columns are `a` and whose odd ones are `b`."""
    return apply("interleave", a, b)


def _reduce(operation: str, x: Operand, axis: int | None, keepdims: bool) -> Value:
    return Value(_core._reduce(operation, to_node(x), axis, bool(keepdims)))


def sum(x: Operand, axis: int | None, keepdims: bool = False) -> Value:
    """The sum over axis -1, axis -2, or both with None."""
    return _reduce("sum", x, axis, keepdims)


def amax(x: Operand, axis: int | None, keepdims: bool = False) -> Value:
    """The largest item over those axes; NaN if any is."""
    return _reduce("amax", x, axis, keepdims)


def amin(x: Operand, axis: int | None, keepdims: bool = False) -> Value:
    """The smallest item over those axes; NaN if any is."""
    return _reduce("amin", x, axis, keepdims)


def logsumexp(x: Operand, axis: int | None, keepdims: bool = False) -> Value:
    """log(sum(exp(x))) over those axes, with no overflow."""
    return _reduce("logsumexp", x, axis, keepdims)
