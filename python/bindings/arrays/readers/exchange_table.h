#pragma once

#include "bindings/arrays/readers/dlpack.h"
#include "bindings/arrays/readers/reader.h"
#include "kernlet/base/dlpack.h"

namespace kernlet::python {

/// The DLPack 1.x C exchange table of a type, or null.
const dlpack::ExchangeTable* exchange_table_of(PyTypeObject* type);

/// Gives an array the current stream of the table's library.
inline void set_current_stream(const dlpack::ExchangeTable& table, Call& call, ArrayView& view) {
  call.set_current_stream(view, &table, [&] {
    void* stream = nullptr;
    if (table.current_stream(dlpack::kCuda, view.device().index(), &stream) != 0)
      throw nb::python_error();
    return static_cast<Stream>(stream);
  });
}

/// Reads an array and its library's current stream, with no intermediate object.
inline void read_through(const dlpack::ExchangeTable& table, PyObject* object, Call& call,
                         ArrayView& view) {
  dlpack::Tensor tensor;
  if (table.export_view(object, &tensor) != 0) throw nb::python_error();
  assign_tensor(view, tensor);
  set_current_stream(table, call, view);
}

}  // namespace kernlet::python
