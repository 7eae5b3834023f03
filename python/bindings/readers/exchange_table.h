#pragma once

#include "bindings/readers/reader.h"
#include "kernlet/base/dlpack.h"

namespace kernlet::python {

/// The DLPack 1.x C exchange table of a type, or null.
const dlpack::ExchangeTable* exchange_table_of(PyTypeObject* type);

/// Reads an array and its library's current stream, with no intermediate object.
inline void read_through(const dlpack::ExchangeTable& table, PyObject* object, Call& call,
                         ArrayView& view) {
  dlpack::Tensor tensor;
  if (table.export_view(object, &tensor) != 0) throw nb::python_error();
  view.assign(tensor);
  call.set_current_stream(view, &table, [&] {
    void* stream = nullptr;
    if (table.current_stream(tensor.device.device_type, tensor.device.device_id, &stream) != 0) {
      throw nb::python_error();
    }
    return static_cast<Stream>(stream);
  });
}

}  // namespace kernlet::python
