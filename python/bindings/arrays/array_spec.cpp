// An array with a layout and no data, for checking a call while a framework traces it.
#include "bindings/arrays/readers/reader.h"
#include "bindings/bind.h"
#include "bindings/scalars/dtypes.h"

namespace kernlet::python {
namespace {

struct ArraySpec {
  ArrayView view;
};

class ArraySpecReader final : public Reader {
 public:
  using Reader::Reader;

  Argument read(PyObject* object, Call&, ArrayView&) override {
    return {nb::cast<const ArraySpec&>(nb::handle(object)).view, "torch.Tensor"};
  }
};

}  // namespace

ReaderPtr array_spec_reader(PyObject* object) {
  if (!nb::isinstance<ArraySpec>(object)) return nullptr;
  return std::make_unique<ArraySpecReader>(Py_TYPE(object));
}

void bind_array_spec(nb::module_& module) {
  nb::class_<ArraySpec>(module, "_ArraySpec")
      .def("__init__", [](ArraySpec* self, nb::handle shape, nb::handle dtype, nb::handle strides) {
        alignas(256) static std::byte nowhere;
        new (self) ArraySpec{{&nowhere, to_item_type(dtype).dtype, to_sizes(shape, "the shape"),
                              Device::any(), to_sizes(strides, "the strides")}};
      });
}

}  // namespace kernlet::python
