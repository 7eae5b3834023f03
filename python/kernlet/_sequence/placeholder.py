"""What a traced function gets for an argument. Every use that would freeze a value is an error."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, NoReturn

from kernlet import _core
from kernlet._errors import ArgumentTypeError, ArgumentValueError
from kernlet.gemm._results import is_a, new_array

Path = tuple[int, ...]

_ARITHMETIC = "add sub mul matmul truediv floordiv mod divmod pow lshift rshift and or xor"
_OTHERS = "neg pos abs invert lt le eq ne gt ge round trunc floor ceil"
_READS = "bool int float complex index hash bytes setitem contains"
_EXPORTS = "array array_ufunc array_namespace dlpack dlpack_device jax_array"
_INTERFACES = ("__cuda_array_interface__", "__array_interface__", "__cupy_get_ndarray__")


class Origin(NamedTuple):
    sequence: str
    parameter: str
    path: Path

    def __str__(self) -> str:
        return f"{self.sequence}, {self.parameter}" + "".join(f"[{i}]" for i in self.path[1:])


class Placeholder(_core._Placeholder):
    """Of a number, or of anything else that is passed by value."""

    def __init__(self, core: _core._Placeholder, origin: Origin, is_whole: bool = True) -> None:
        super().__init__(core)
        self._origin, self._is_whole = origin, is_whole

    def _refuse(self, use: str) -> NoReturn:
        raise ArgumentTypeError(
            f"{self._origin}: {use} needs its value, but the function is traced once and this is a "
            "placeholder for every later value. It can only be passed to a kernel or a product. "
            "If it decides a grid, a loop or a branch, declare it with "
            f'static="{self._origin.parameter}". '
            "Do arithmetic on it in the kernel, or before the call."
        )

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


class ArrayPlaceholder(Placeholder):
    """Of an array. It has the array's layout, and can make views."""

    def __init__(
        self, core: _core._Placeholder, origin: Origin, example: Any, is_whole: bool = True
    ) -> None:
        super().__init__(core, origin, is_whole)
        self._example = example
        self.shape, self._strides, self.itemsize = core._layout() or ((), (), 0)
        self.ndim = len(self.shape)

    def _refuse(self, use: str) -> NoReturn:
        raise ArgumentTypeError(
            f"{self._origin}: {use} needs its data, but the function is traced once and this is a "
            "placeholder for every later array. It can be passed to a kernel or a product, and has "
            "its shape, dtype and views. Do anything else in a kernel, or outside the function."
        )

    @property
    def dtype(self) -> Any:
        return self._example.dtype

    @property
    def device(self) -> Any:
        return getattr(self._example, "device", "cpu")

    @property
    def size(self) -> Any:
        """A method for a torch tensor, and else the number of items."""
        if is_a(self._example, "torch", "Tensor"):
            return lambda axis=None: self.shape if axis is None else self.shape[axis]
        return self.numel()

    @property
    def strides(self) -> tuple[int, ...]:
        return self._strides

    def stride(self, axis: int | None = None) -> Any:
        items = tuple(stride // self.itemsize for stride in self._strides)
        return items if axis is None else items[axis]

    def numel(self) -> int:
        return math.prod(self.shape)

    def dim(self) -> int:
        return self.ndim

    def __len__(self) -> int:
        return len(self._outline())

    def new_empty(self, *shape: Any, dtype: object = None) -> Any:
        """A real array of the same library and device, for values that pass between launches."""
        name = _core._dtype_name(self.dtype if dtype is None else dtype)
        return new_array(self._example, _sizes(shape), name, self._gpu())

    @property
    def T(self) -> "ArrayPlaceholder":
        return self._derive(lambda x: x.T)

    @property
    def mT(self) -> "ArrayPlaceholder":
        return self.swapaxes(-1, -2)

    def t(self) -> "ArrayPlaceholder":
        return self.T

    def swapaxes(self, first: int, second: int) -> "ArrayPlaceholder":
        return self._derive(lambda x: x.swapaxes(first, second))

    def transpose(self, *axes: Any) -> "ArrayPlaceholder":
        """It swaps two axes of a torch tensor, and else orders them all."""
        if is_a(self._example, "torch", "Tensor"):
            return self.swapaxes(*axes)
        return self._derive(lambda x: x.transpose(*axes))

    def reshape(self, *shape: Any) -> "ArrayPlaceholder":
        if not self._outline().flags.c_contiguous:
            raise ArgumentValueError(
                f"{self._origin}: only a contiguous placeholder can be reshaped, since nothing is "
                "copied. Reshape the array before the call."
            )
        return self._derive(lambda x: x.reshape(_sizes(shape)))

    def view(self, *shape: Any) -> "ArrayPlaceholder":
        if not all(hasattr(size, "__index__") for size in _sizes(shape)):
            self._refuse("a view as another dtype")
        return self.reshape(*shape)

    def __getitem__(self, index: Any) -> "ArrayPlaceholder":
        parts = index if isinstance(index, tuple) else (index,)
        for part in parts:
            if isinstance(part, Placeholder):
                part._refuse("indexing")
            is_integer = hasattr(part, "__index__") and not (
                isinstance(part, bool) or hasattr(part, "__len__")
            )
            if not (is_integer or part is None or part is ... or isinstance(part, slice)):
                self._refuse(f"indexing with a {type(part).__name__}")
        # With the ellipsis, NumPy gives a view even of one item.
        parts += () if any(part is ... for part in parts) else (...,)
        return self._derive(lambda x: x[parts])

    def __iter__(self) -> Iterator["ArrayPlaceholder"]:
        return (self[i] for i in range(len(self)))

    def _outline(self) -> Any:
        """A NumPy array of this layout, for NumPy's rules of views. It has no data to be read."""
        import numpy

        item = numpy.empty(1, f"V{self.itemsize}")
        return numpy.lib.stride_tricks.as_strided(item, self.shape, self._strides, writeable=False)

    def _derive(self, make: Callable[[Any], Any]) -> "ArrayPlaceholder":
        outline = self._outline()
        view = make(outline)
        offset = view.ctypes.data - outline.ctypes.data
        return ArrayPlaceholder(
            self._view(offset, view.shape, view.strides), self._origin, self._example, False
        )

    def __repr__(self) -> str:
        return f"<placeholder for {self._origin}, of shape {self.shape}>"


def new_placeholder(core: _core._Placeholder, origin: Origin, example: object) -> Placeholder:
    return ArrayPlaceholder(core, origin, example) if core._layout() else Placeholder(core, origin)


def _sizes(shape: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(shape[0]) if len(shape) == 1 and isinstance(shape[0], (tuple, list)) else shape


def _placeholders(values: Any) -> Iterator[Placeholder]:
    for value in values:
        if isinstance(value, Placeholder):
            yield value
        elif isinstance(value, (tuple, list)):
            yield from _placeholders(value)


def _call(library: str, function: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    name = getattr(function, "__name__", "operation")
    first = next(_placeholders([args, list(keywords.values())]))
    if (
        name == "empty_like"
        and isinstance(first, ArrayPlaceholder)
        and len(args) == 1
        and set(keywords) <= {"dtype"}
    ):
        return first.new_empty(first.shape, **keywords)
    first._refuse(f"{library}'s {name}")


def _refusing(use: str) -> Callable[..., NoReturn]:
    def refuse(self: Placeholder, *args: object, **keywords: object) -> NoReturn:
        self._refuse(use)

    return refuse


for _use, _names in {
    "arithmetic": [p + name for name in _ARITHMETIC.split() for p in ("", "r")],
    "arithmetic or a comparison": _OTHERS.split(),
    "a branch, a count or a conversion": _READS.split(),
    "an array library's operation": _EXPORTS.split(),
}.items():
    for _name in _names:
        setattr(Placeholder, f"__{_name}__", _refusing(_use))
