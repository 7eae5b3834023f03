#pragma once

#include "bindings/call.h"

namespace kernlet::python {

/// While it is held, the exporter cannot resize or free its memory.
struct Buffer : Py_buffer {
  Buffer(PyObject* object, int flags) : Py_buffer{} {
    if (PyObject_GetBuffer(object, this, flags) != 0) throw nb::python_error();
  }
  ~Buffer() { PyBuffer_Release(this); }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
};

/// A host array from the buffer protocol, such as an array.array or a memoryview.
void read_buffer(PyObject* object, Call& call, ArrayView& view);

}  // namespace kernlet::python
