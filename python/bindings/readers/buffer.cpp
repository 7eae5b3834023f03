#include "bindings/dtypes.h"
#include "bindings/readers/reader.h"

namespace kernlet::python {
namespace {

/// While it is held, the exporter cannot resize or free its memory.
struct Buffer : Py_buffer {
  Buffer(PyObject* object, int flags) : Py_buffer{} {
    if (PyObject_GetBuffer(object, this, flags) != 0) throw nb::python_error();
  }
  ~Buffer() { PyBuffer_Release(this); }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  void describe(DType dtype, ArrayView& view) const {
    view.assign(buf, dtype, static_cast<std::uint32_t>(itemsize), Device::host(), ndim, shape,
                strides, 1);
    view.set_read_only(readonly != 0);
  }
};

class NumpyArrayReader final : public Reader {
 public:
  explicit NumpyArrayReader(PyTypeObject* type)
      : Reader(type), masked_(is_subclass(type, "numpy.ma", "MaskedArray")) {}

  Argument read(PyObject* object, Call& call, ArrayView& view) override {
    if (masked_) {
      throw Refused(
          {false, "a masked array",
           "The kernel would not see the mask. Pass x.filled(value), or x.data and x.mask."});
    }
    // The dtype, not the buffer's format, which cannot say bfloat16.
    static PyObject* const name = interned("dtype");
    const DType dtype = numpy_item_type(attribute(object, name).ptr()).dtype;
    call.keep<Buffer>(object, PyBUF_STRIDES).describe(dtype, view);
    return {view, label()};
  }

 private:
  bool masked_;
};

}  // namespace

ReaderPtr numpy_array_reader(PyObject* object) {
  if (!is_subclass(Py_TYPE(object), "numpy", "ndarray")) return nullptr;
  return std::make_unique<NumpyArrayReader>(Py_TYPE(object));
}

}  // namespace kernlet::python
