"""The gradient of a gather, as an operator."""

from typing import Any

import torch

from kernlet import _core
from kernlet._torch.steps import library

_BLOCK, _ITEMS_PER_THREAD, _MOST_BLOCKS = 256, 8, 1 << 20
_ITEMS_PER_WARP = 32 * _ITEMS_PER_THREAD
# Up to this many comparisons of indices take less time than a sort.
_MOST_COMPARED_ON_GPU, _MOST_COMPARED_ON_CPU = 1 << 27, 1 << 12
_SOURCE = "#include <kernlet/gemm/scatter_rows.cuh>"
_sorted = _core.Kernel(_SOURCE, "kernlet::gemm::scatter_rows")
_unsorted = _core.Kernel(_SOURCE, "kernlet::gemm::scatter_few_rows")

library.define("scatter_rows(Tensor rows, Tensor sources, Tensor? order, SymInt count) -> Tensor")


def scatter_rows(rows: Any, gather: Any, count: int) -> Any:
    """Adds each row to the one that it was gathered from, in a fixed order."""
    compared = rows.shape[0] * _warps(count, rows.shape[1])
    most = _MOST_COMPARED_ON_GPU if rows.is_cuda else _MOST_COMPARED_ON_CPU
    # A symbolic size is never compared, since that would compile the caller again for others.
    if isinstance(compared, int) and compared <= most:
        return torch.ops.kernlet.scatter_rows(rows, gather, None, count)
    # A radix sort takes a pass for each byte of its keys.
    dtype = torch.int16 if isinstance(count, int) and count < 1 << 15 else torch.int32
    sources, order = gather.clamp(-1, count).to(dtype).sort(stable=True)
    return torch.ops.kernlet.scatter_rows(rows, sources, order, count)


def _warps(count: int, width: int) -> int:
    return count * ((width + _ITEMS_PER_WARP - 1) // _ITEMS_PER_WARP)


def _fake(rows: Any, sources: Any, order: Any, count: int) -> Any:
    return rows.new_empty(count, rows.shape[1])


def _run(rows: Any, sources: Any, order: Any, count: int) -> Any:
    sums = _fake(rows, sources, order, count)
    blocks = min(1 + 32 * _warps(count, rows.shape[1]) // _BLOCK, _MOST_BLOCKS)
    kernel, indices = (_unsorted, [sources]) if order is None else (_sorted, [sources, order])
    inputs = [x.contiguous() for x in (rows, *indices)]
    kernel[blocks, _BLOCK](*inputs, rows.shape[0], sums, *sums.shape)
    return sums


library.impl("scatter_rows", _run, "CompositeExplicitAutograd")
torch.library.register_fake("kernlet::scatter_rows", _fake, lib=library)
