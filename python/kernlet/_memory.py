"""Workspace from an array library's pool, for when the driver has no memory left to give."""

import contextlib
import sys
import weakref


class _TorchBlock:
    def __init__(self, size: int, gpu: int, stream: int) -> None:
        cuda = sys.modules["torch"].cuda
        self.ptr: int = cuda.caching_allocator_alloc(size, gpu, stream)
        weakref.finalize(self, cuda.caching_allocator_delete, self.ptr).atexit = False


class _Stream:
    def __init__(self, handle: int) -> None:
        self._handle = handle

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self._handle


def borrow(size: int, gpu: int, stream: int) -> tuple[int, object] | None:
    """An address for work in that stream, and what keeps it; None if no library has the room.

    A library that fails has first given its free memory back, which the next one may then get.
    """
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if torch and torch.cuda.is_initialized():
        with contextlib.suppress(torch.cuda.OutOfMemoryError):
            block = _TorchBlock(size, gpu, stream)
            return block.ptr, block
    if cupy:
        cuda = cupy.cuda
        with (
            contextlib.suppress(cuda.memory.OutOfMemoryError),
            cuda.Device(gpu),
            cuda.Stream.from_external(_Stream(stream)),
        ):
            memory = cuda.alloc(size)
            return memory.ptr, memory
    return None
