#include "bindings/arrays/readers/buffer.h"

#include "bindings/arrays/readers/reader.h"
#include "bindings/scalars/dtypes.h"

namespace kernlet::python {
namespace {

void fill_view(const Buffer& buffer, ItemType item, ArrayView& view) {
  view.assign(buffer.buf, item.dtype, static_cast<std::uint32_t>(buffer.itemsize), Device::host(),
              buffer.ndim, buffer.shape, buffer.strides, 1);
  item.note_fields(view);
  view.set_read_only(buffer.readonly != 0);
}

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
    const ItemType item = numpy_item_type(attribute(object, name).ptr());
    fill_view(call.keep<Buffer>(object, PyBUF_STRIDES), item, view);
    return {view, label()};
  }

 private:
  bool masked_;
};

}  // namespace

void read_buffer(PyObject* object, Call& call, ArrayView& view) {
  const Buffer& buffer = call.keep<Buffer>(object, PyBUF_RECORDS_RO);
  // NumPy knows every format that a buffer can have.
  const nb::object dtype = nb::module_::import_("numpy")
                               .attr("asarray")(own(PyMemoryView_FromObject(object)))
                               .attr("dtype");
  fill_view(buffer, numpy_item_type(dtype.ptr()), view);
}

ReaderPtr numpy_array_reader(PyObject* object) {
  if (!is_subclass(Py_TYPE(object), "numpy", "ndarray")) return nullptr;
  return std::make_unique<NumpyArrayReader>(Py_TYPE(object));
}

}  // namespace kernlet::python
