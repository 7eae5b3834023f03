#include "kernlet/cuda/device_array.h"

#include "bindings/arrays/dlpack_export.h"
#include "bindings/arrays/readers/reader.h"
#include "bindings/bind.h"
#include "bindings/gemm/wrappers.h"
#include "bindings/kernel/launch_options.h"
#include "bindings/scalars/dtypes.h"

namespace kernlet::python {
namespace {

using namespace nb::literals;

struct PyDeviceArray {
  DeviceArray array;
  nb::object record_dtype;  // A structured array's numpy.dtype, which alone knows the fields.

  const ArrayView& view() const { return array.view(); }

  nb::object dtype() const {
    if (record_dtype.is_valid()) return record_dtype;
    return to_numpy_dtype({view().dtype(), view().item_size()});
  }

  nb::tuple shape() const { return to_tuple(view().shape()); }

  std::uintptr_t address() const { return reinterpret_cast<std::uintptr_t>(view().data()); }
};

template <class Make>
PyDeviceArray make_array(Make&& make, nb::handle dtype) {
  PyDeviceArray result{without_gil(make), {}};
  if (result.view().dtype() == DType::Record && !dtype.is_none()) {
    result.record_dtype = nb::module_::import_("numpy").attr("dtype")(dtype);
  }
  return result;
}

PyDeviceArray empty(nb::handle shape, nb::handle dtype, nb::handle device) {
  const std::vector<std::int64_t> sizes = to_shape(shape, "the shape");
  const ItemType item = to_item_type(dtype);
  const Device place = to_device(device);
  return make_array([&] { return DeviceArray(sizes, item.dtype, place, item.size); }, dtype);
}

PyDeviceArray copy_to_device(nb::handle array, nb::handle device) {
  PyObject* object = array.ptr();
  const Call call(&object, 1);
  const ArrayView& source = call.array("to_device");
  const nb::object dtype = nb::getattr(array, "dtype", nb::none());
  if (source.dtype() == DType::Other) {
    throw ArgumentTypeError(cat("to_device: CUDA C++ has no type for the dtype ", to_string(dtype),
                                ". Convert the array to a numeric or structured dtype."));
  }
  const Device place = to_device(device);
  return make_array([&] { return DeviceArray(source, place); }, dtype);
}

nb::object array_or_parts_to_device(nb::handle array, nb::handle device) {
  if (!is_quantized(array.ptr())) return nb::cast(copy_to_device(array, device));
  return with_each_part(array,
                        [&](nb::handle part) { return nb::cast(copy_to_device(part, device)); });
}

nb::object to_numpy(const PyDeviceArray& self) {
  nb::object host = nb::module_::import_("numpy").attr("empty")(self.shape(), self.dtype());
  PyObject* object = host.ptr();
  const Call call(&object, 1);
  auto* bytes = static_cast<std::byte*>(call.array("to_numpy").data());
  without_gil([&] { self.array.copy_to({bytes, self.array.byte_size()}); });
  return host;
}

nb::dict array_interface(const PyDeviceArray& self) {
  const nb::object dtype = self.dtype();
  const DType ours = self.view().dtype();
  if (ours != DType::Record &&
      (ours == DType::BFloat16 || (!is_integral(ours) && size_of(ours) == 1))) {
    throw nb::attribute_error(
        cat("The CUDA array interface cannot describe ", name_of(ours), ". Use DLPack.").c_str());
  }
  nb::dict interface;
  interface["version"] = 3;
  interface["shape"] = self.shape();
  interface["typestr"] = dtype.attr("str");
  interface["descr"] = dtype.attr("descr");
  interface["data"] = nb::make_tuple(self.address(), false);
  interface["strides"] = nb::none();
  interface["stream"] = 1;
  return interface;
}

class DeviceArrayReader final : public Reader {
 public:
  using Reader::Reader;

  Argument read(PyObject* object, Call&, ArrayView& view) override {
    if (!nb::inst_ready(object))
      throw ArgumentTypeError("Make it with kernlet.empty or to_device.");
    const PyDeviceArray& array = *nb::inst_ptr<PyDeviceArray>(object);
    view = array.view();
    if (array.record_dtype.is_valid()) numpy_item_type(array.record_dtype.ptr()).note_fields(view);
    return {view, label()};
  }
};

}  // namespace

ReaderPtr device_array_reader(PyObject* object) {
  if (!nb::isinstance<PyDeviceArray>(object)) return nullptr;
  return std::make_unique<DeviceArrayReader>(Py_TYPE(object));
}

void bind_device_array(nb::module_& module) {
  using Self = const PyDeviceArray&;
  nb::class_<PyDeviceArray>(module, "DeviceArray", nb::is_final(), nb::is_weak_referenceable(),
                            "Plain C-contiguous GPU storage, from empty() or to_device().")
      .def_prop_ro("shape", &PyDeviceArray::shape)
      .def_prop_ro("dtype", &PyDeviceArray::dtype)
      .def_prop_ro("ptr", &PyDeviceArray::address)
      .def_prop_ro("ndim", [](Self self) { return self.view().rank(); })
      .def_prop_ro("size", [](Self self) { return self.view().count(); })
      .def_prop_ro("nbytes", [](Self self) { return self.array.byte_size(); })
      .def_prop_ro("device", [](Self self) { return self.view().device().index(); })
      .def_prop_ro("__cuda_array_interface__", array_interface)
      .def("to_numpy", to_numpy, "Waits for the GPU, and copies the array to the host.")
      .def(
          "__dlpack__",
          [](Self self, nb::handle stream, nb::handle max_version, nb::handle dl_device,
             nb::handle copy) {
            return export_dlpack(self.array, stream, max_version, dl_device, copy);
          },
          nb::kw_only(), "stream"_a = nb::none(), "max_version"_a = nb::none(),
          "dl_device"_a = nb::none(), "copy"_a = nb::none())
      .def("__dlpack_device__", [](Self self) { return dlpack_device(self.array); })
      .def("__array__",
           [](Self, const nb::args&, const nb::kwargs&) {
             throw ArgumentTypeError("A DeviceArray is not copied silently. Call its to_numpy().");
           })
      .def("__len__",
           [](Self self) {
             if (self.view().rank() == 0) throw ArgumentTypeError("A 0-d array has no length.");
             return self.view().shape()[0];
           })
      .def("__repr__", [](Self self) {
        return to_text(cat("<kernlet.DeviceArray ", name_of(self.view().dtype()), ' ',
                           self.view().shape_text(), " on ", self.view().device().to_string(),
                           '>'));
      });
  module.def("empty", empty, "shape"_a.none(), "dtype"_a.none(), nb::kw_only(),
             "device"_a = nb::none(),
             "An uninitialised DeviceArray, by default on the current GPU.");
  module.def("to_device", array_or_parts_to_device, "array"_a.none(), nb::kw_only(),
             "device"_a = nb::none(),
             "A copy of an array as a DeviceArray, by default on the current GPU. A Quantized gets "
             "such copies of its arrays.");
}

}  // namespace kernlet::python
