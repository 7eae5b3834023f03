#pragma once

#include <cstdint>

#include "bindings/objects.h"
#include "kernlet/base/array_view.h"

namespace kernlet::python {

struct ItemType {
  DType dtype;
  std::uint32_t size;
  /// As ArrayView::set_field_dtype() takes it.
  DType fields = DType::Other;

  /// After the view's assign().
  void note_fields(ArrayView& view) const {
    if (fields != DType::Other) view.set_field_dtype(fields);
  }
};

/// From a numpy.dtype, as NumPy, CuPy and Numba arrays have. Cached by identity. Throws
/// ArgumentValueError for a foreign byte order.
ItemType numpy_item_type(PyObject* dtype);

/// From whatever users call a dtype: NumPy's, torch's, JAX's or a name. Never DType::Other.
ItemType to_item_type(nb::handle dtype);

/// Packed FP4, which NumPy lacks, is uint8.
nb::object to_numpy_dtype(ItemType type);

}  // namespace kernlet::python
