"""What a traced function gets for an argument. Every use that would freeze a value is an error."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, NoReturn

from kernlet import _core
from kernlet._errors import ArgumentTypeError

Path = tuple[int | str, ...]

_ARITHMETIC = "add sub mul matmul truediv floordiv mod divmod pow lshift rshift and or xor"
_OTHERS = "neg pos abs invert lt le eq ne gt ge round trunc floor ceil"
_READS = "bool int float complex index hash bytes contains"
_EXPORTS = "array array_ufunc array_namespace dlpack dlpack_device jax_array"
_INTERFACES = ("__cuda_array_interface__", "__array_interface__", "__cupy_get_ndarray__")


class Origin(NamedTuple):
    sequence: str
    parameter: str
    path: Path

    def __str__(self) -> str:
        return f"{self.sequence}, {self.parameter}" + "".join(f"[{key!r}]" for key in self.path[1:])


class Placeholder(_core._Placeholder):
    """Of a number, or of anything else that is passed by value."""

    def __init__(self, core: _core._Placeholder, origin: Origin, is_whole: bool = True) -> None:
        super().__init__(core)
        self._origin, self._is_whole = origin, is_whole

    def _refuse(self, use: str) -> NoReturn:
        raise ArgumentTypeError(
            f"{self._origin}: {use} needs its value, but the function is traced once and this is a "
            "placeholder for every later value. It can only be passed to a kernel or a GEMM. "
            "If it decides a grid, a loop or a branch, declare it with "
            f'static="{self._origin.parameter}". '
            "Do arithmetic on it in the kernel, or before the call."
        )

    def _empty_like(self, dtype: object = None) -> Any:
        self._refuse("empty_like")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") and name not in _INTERFACES:
            raise AttributeError(name)
        self._refuse("an array library's operation" if name in _INTERFACES else f".{name}")

    @classmethod
    def __torch_function__(
        cls,
        function: Any,
        types: object,
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        return _call("torch", function, args, kwargs or {})

    def __array_function__(
        self, function: Any, types: object, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        return _call("numpy", function, args, kwargs)

    def __repr__(self) -> str:
        return f"<placeholder for {self._origin}>"


def _placeholders(values: Any) -> Iterator[Placeholder]:
    for value in values:
        if isinstance(value, Placeholder):
            yield value
        elif isinstance(value, (tuple, list)):
            yield from _placeholders(value)


def _call(library: str, function: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    name = getattr(function, "__name__", "operation")
    first = next(_placeholders([args, list(keywords.values())]))
    if name == "empty_like" and len(args) == 1 and set(keywords) <= {"dtype"}:
        return first._empty_like(**keywords)
    if name in ("split", "squeeze") and args and args[0] is first:
        method = "_split_as_numpy" if (library, name) == ("numpy", "split") else name
        return getattr(first, method)(*args[1:], **keywords)
    first._refuse(f"{library}'s {name}")


def _refusing(use: str) -> Callable[..., NoReturn]:
    def refuse(self: Placeholder, *args: object, **keywords: object) -> NoReturn:
        self._refuse(use)

    return refuse


for _use, _names in {
    "arithmetic": [p + name for name in _ARITHMETIC.split() for p in ("", "r")],
    "arithmetic or a comparison": _OTHERS.split(),
    "a branch, a count or a conversion": _READS.split(),
    "an assignment": ["setitem"],
    "an array library's operation": _EXPORTS.split(),
}.items():
    for _name in _names:
        setattr(Placeholder, f"__{_name}__", _refusing(_use))
