#include "kernlet/cuda/tensor_map.h"

#include <algorithm>

#include "bindings/arrays/readers/reader.h"
#include "bindings/bind.h"

namespace kernlet::python {
namespace {

using namespace nb::literals;

struct PyTensorMap {
  TensorMap map;
  /// Kept alive, and read again at each launch for its stream.
  nb::object array;
};

class TensorMapReader final : public Reader {
 public:
  using Reader::Reader;

  Argument read(PyObject* object, Call& call, ArrayView& view) override {
    const auto& self = nb::cast<const PyTensorMap&>(nb::handle(object));
    reader_for(self.array.ptr()).read(self.array.ptr(), call, view);
    const ArrayView& then = self.map.array();
    if (view.data() != then.data() || view.dtype() != then.dtype() ||
        !std::ranges::equal(view.shape(), then.shape()) ||
        !std::ranges::equal(view.byte_strides(), then.byte_strides())) {
      throw ArgumentValueError(
          "Its array has moved or changed its layout since. Make a new TensorMap.");
    }
    return {self.map, &view};
  }

  void note_write(PyObject* object) override {
    PyObject* array = nb::cast<const PyTensorMap&>(nb::handle(object)).array.ptr();
    reader_for(array).note_write(array);
  }
};

void construct_map(PyTensorMap* self, nb::handle array, nb::handle box, nb::handle swizzle,
                   nb::handle l2_promotion, bool fill_nan, nb::handle element_strides) {
  PyObject* object = array.ptr();
  const Call call(&object, 1);
  TensorMapOptions options{.swizzle = require_integer(swizzle, "swizzle"),
                           .l2_promotion = require_integer(l2_promotion, "l2_promotion"),
                           .fill_nan = fill_nan};
  if (!element_strides.is_none())
    options.element_strides = to_shape(element_strides, "element_strides");
  new (self)
      PyTensorMap{{call.array("TensorMap"), to_shape(box, "the box"), options}, nb::borrow(array)};
}

}  // namespace

ReaderPtr tensor_map_reader(PyObject* object) {
  return nb::isinstance<PyTensorMap>(object) ? std::make_unique<TensorMapReader>(Py_TYPE(object))
                                             : nullptr;
}

void bind_tensor_map(nb::module_& module) {
  nb::class_<PyTensorMap>(
      module, "TensorMap", nb::is_final(),
      "A TMA descriptor, for a CUtensorMap parameter. The box is in the array's order of axes.")
      .def("__init__", construct_map, "array"_a.none(), "box"_a.none(), nb::kw_only(),
           "swizzle"_a.none() = 0, "l2_promotion"_a.none() = 0, "fill_nan"_a = false,
           "element_strides"_a = nb::none())
      .def("__bytes__", [](const PyTensorMap& self) {
        return nb::bytes(self.map.bytes().data(), self.map.bytes().size());
      });
}

}  // namespace kernlet::python
