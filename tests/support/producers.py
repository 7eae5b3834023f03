"""Arrays that speak one protocol and nothing else."""

import ctypes

from support import dlpack


class Interface:
    """The CUDA array interface of `array`, with no stream, and with some entries changed."""

    def __init__(self, array, **entries):
        self.array = array
        self.__cuda_array_interface__ = {
            **array.__cuda_array_interface__,
            "stream": None,
            **entries,
        }


class OldCapsules:
    """DLPack from before 1.0, for float32 items. It counts exports and deleter calls."""

    def __init__(self, address, shape, strides=None, device=(2, 0), **fields):
        self.device, self.streams, self.deleted, self.kept = device, [], 0, []
        self.deleter = dlpack.Deleter(self._delete)
        self.tensor = dlpack.Tensor(address, *device, len(shape), 2, 32, 1)
        self.tensor.shape = (ctypes.c_int64 * len(shape))(*shape)
        if strides is not None:
            self.tensor.strides = (ctypes.c_int64 * len(shape))(*strides)
        for name, value in fields.items():
            setattr(self.tensor, name, value)

    def _delete(self, managed):
        self.deleted += 1

    def _capsule(self, managed, name, stream):
        self.streams.append(stream)
        self.kept.append(managed)
        return dlpack.new_capsule(ctypes.addressof(managed), name, None)

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, stream=None):
        return self._capsule(dlpack.Managed(self.tensor, None, self.deleter), b"dltensor", stream)


class VersionedCapsules(OldCapsules):
    major, flags = 1, 0

    def __dlpack__(self, *, stream=None, max_version, dl_device=None, copy=None):
        managed = dlpack.Versioned(self.major, 0, None, self.deleter, self.flags, self.tensor)
        return self._capsule(managed, b"dltensor_versioned", stream)
