#include "bindings/arrays/readers/array_interface.h"
#include "bindings/arrays/readers/reader.h"
#include "bindings/kernel/launch_options.h"
#include "bindings/scalars/dtypes.h"
#include "kernlet/cuda/device.h"

namespace kernlet::python {
namespace {

/// False unless it is a short tuple of plain integers.
bool read_sizes(nb::handle tuple, Py_ssize_t rank, std::int64_t* sizes) {
  if (!PyTuple_Check(tuple.ptr()) || PyTuple_GET_SIZE(tuple.ptr()) != rank ||
      rank > ArrayView::kMaxRank)
    return false;
  for (Py_ssize_t i = 0; i < rank; ++i) {
    const std::optional<std::int64_t> size = to_integer(PyTuple_GET_ITEM(tuple.ptr(), i));
    if (!size) return false;
    sizes[i] = *size;
  }
  return true;
}

/// Numba's device arrays keep what is needed in plain attributes. Their interface dict is built in
/// Python, and is for the cases that this does not know.
class NumbaReader final : public Reader {
 public:
  using Reader::Reader;

  Argument read(PyObject* object, Call&, ArrayView& view) override {
    if (!read_attributes(object, view))
      read_array_interface(nb::getattr(object, "__cuda_array_interface__"), view);
    // Numba's own work on an array with no stream goes to the default one.
    const nb::object stream = attribute(object, stream_);
    view.set_stream(PyLong_CheckExact(stream.ptr()) && to_integer(stream) == 0 ? nullptr
                                                                               : to_stream(stream));
    return {view, label()};
  }

 private:
  bool read_attributes(PyObject* object, ArrayView& view) {
    std::int64_t shape[ArrayView::kMaxRank];
    std::int64_t strides[ArrayView::kMaxRank];
    const nb::object sizes = attribute(object, shape_);
    const Py_ssize_t rank = PyTuple_Check(sizes.ptr()) ? PyTuple_GET_SIZE(sizes.ptr()) : 0;
    if (!read_sizes(sizes, rank, shape) || !read_sizes(attribute(object, strides_), rank, strides))
      return false;
    void* address = address_in(attribute(object, memory_));
    if (!address) return false;
    const ItemType item = numpy_item_type(attribute(object, dtype_).ptr());
    static const bool one_gpu = gpu_count() == 1;
    view.assign(address, item.dtype, item.size,
                one_gpu ? Device::gpu(0) : device_of_gpu_memory(address), static_cast<int>(rank),
                shape, strides, 1);
    item.note_fields(view);
    return true;
  }

  /// Null if neither attribute is there. The generic look-up skips a proxy's slow __getattr__.
  void* address_in(nb::handle memory) {
    if (!memory.type().is(last_memory_type_)) remember(memory);
    const nb::object holder = nb::steal(
        PyObject_GenericGetAttr(memory.ptr(), has_own_pointer_ ? pointer_ : ctypes_pointer_));
    const nb::object number =
        !holder.is_valid() ? nb::object()
                           : nb::steal(has_own_pointer_ ? PyNumber_Long(holder.ptr())
                                                        : PyObject_GetAttr(holder.ptr(), value_));
    void* address =
        number.is_valid() && PyLong_Check(number.ptr()) ? PyLong_AsVoidPtr(number.ptr()) : nullptr;
    if (!address) PyErr_Clear();
    return address;
  }

  void remember(nb::handle memory) {
    last_memory_type_ = nb::borrow(memory.type());
    // Where it is a property, it builds a ctypes object from device_pointer.
    has_own_pointer_ = PyObject_HasAttr(last_memory_type_.ptr(), ctypes_pointer_) != 0;
  }

  PyObject* shape_ = interned("shape");
  PyObject* strides_ = interned("strides");
  PyObject* dtype_ = interned("dtype");
  PyObject* stream_ = interned("stream");
  PyObject* memory_ = interned("gpu_data");
  PyObject* pointer_ = interned("device_pointer");
  PyObject* ctypes_pointer_ = interned("device_ctypes_pointer");
  PyObject* value_ = interned("value");
  nb::object last_memory_type_;
  bool has_own_pointer_ = false;
};

}  // namespace

ReaderPtr numba_reader(PyObject* object) {
  if (!is_subclass(Py_TYPE(object), "numba.cuda.cudadrv.devicearray", "DeviceNDArrayBase"))
    return nullptr;
  return std::make_unique<NumbaReader>(Py_TYPE(object));
}

}  // namespace kernlet::python
