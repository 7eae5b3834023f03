"""The exceptions. The extension raises them."""


class Error(Exception):
    """The base of kernlet's errors. A refused call launches nothing."""

    __module__ = "kernlet"


class ArgumentTypeError(Error, TypeError):
    """The count, kind, dtype or rank of the arguments is wrong."""

    __module__ = "kernlet"


class ArgumentValueError(Error, ValueError):
    """A layout, alignment, device, shape or launch size is wrong."""

    __module__ = "kernlet"


class ArgumentOverflowError(Error, OverflowError):
    """A number does not fit its parameter."""

    __module__ = "kernlet"


class DivisionByZeroError(Error, ZeroDivisionError):
    """Arithmetic on typed scalars divided by zero."""

    __module__ = "kernlet"


class CompileError(Error):
    """The compiler refused the source. `log` is all that it printed."""

    __module__ = "kernlet"
    log: str = ""
    source: str = ""


class SetupError(Error):
    """The driver, a GPU, a compiler or headers are missing."""

    __module__ = "kernlet"


class KernelError(Error):
    """A kernel on the CPU failed an assertion, can never finish, or made a fault under `checking`.

    Only for such a fault are the attributes set.
    """

    __module__ = "kernlet"
    kind: str | None = None
    line: int | None = None
    block: tuple[int, int, int] | None = None
    thread: tuple[int, int, int] | None = None


class CudaError(Error):
    """A driver call failed. `code` is its CUresult."""

    __module__ = "kernlet"
    code: int = 0
