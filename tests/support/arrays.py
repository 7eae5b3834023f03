"""Real torch and CuPy arrays that claim to be on the stand-in's GPUs."""

import ctypes
import types

import cupy
import torch

from support import dlpack

# By (library, device).
current_streams = {}

_NAME = b"dlpack_exchange_api"
_torch_table = dlpack.ExchangeTable.from_address(
    dlpack.capsule_pointer(torch.Tensor.__dlpack_c_exchange_api__, _NAME)
)


@dlpack.ExportView
def _export_view(tensor, out):
    status = _torch_table.export_view(tensor, out)
    out[0].device_type, out[0].device_id = 2, getattr(tensor, "gpu", 0)
    return status


@dlpack.CurrentStream
def _current_stream(device_type, device, out):
    out[0] = current_streams.get(("torch", device), 0)
    return 0


_table = dlpack.ExchangeTable(1, 3, export_view=_export_view, current_stream=_current_stream)


class GpuTensor(torch.Tensor):
    """torch's own exchange table, but for the device."""

    __dlpack_c_exchange_api__ = dlpack.new_capsule(ctypes.addressof(_table), _NAME, None)


def torch_array(shape, dtype="float32", gpu=0):
    tensor = torch.empty(shape, dtype=getattr(torch, dtype)).as_subclass(GpuTensor)
    tensor.gpu = gpu
    return tensor


def halves(*shape):
    return torch_array(shape, "bfloat16")


# CuPy's own needs the real driver.
cupy.cuda.get_current_stream = lambda device: types.SimpleNamespace(
    ptr=current_streams.get(("cupy", device), 0)
)


def cupy_array(shape, dtype="float32", gpu=0, address=0x7F0000000000):
    memory = cupy.cuda.UnownedMemory(address, 1 << 30, None, device_id=gpu)
    return cupy.ndarray(shape, dtype, cupy.cuda.MemoryPointer(memory, 0))


def address_of(array):
    return array.data_ptr() if isinstance(array, torch.Tensor) else array.data.ptr
