#include <algorithm>
#include <vector>

#include "bindings/arrays/readers/fields.h"
#include "bindings/arrays/readers/reader.h"
#include "bindings/scalars/dtypes.h"

namespace kernlet::python {
namespace {

// The fields of CuPy's Cython classes, from 13.6 to 14.2.
namespace ndarray {
constexpr std::size_t kShape = 40;    // std::vector<Py_ssize_t>
constexpr std::size_t kStrides = 64;  // the same
constexpr std::size_t kDType = 104;
constexpr std::size_t kData = 112;  // a MemoryPointer
constexpr Py_ssize_t kLeastSize = 120;
}  // namespace ndarray
namespace memory_pointer {
constexpr std::size_t kAddress = 24;
constexpr std::size_t kDevice = 32;
constexpr Py_ssize_t kLeastSize = 36;
}  // namespace memory_pointer

std::span<const std::int64_t> vector_at(PyObject* array, std::size_t offset) {
  return {field_at<const std::int64_t*>(array, offset),
          field_at<const std::int64_t*>(array, offset + sizeof(void*))};
}

void read_fields(PyObject* array, ArrayView& view) {
  const ItemType item = numpy_item_type(field_at<PyObject*>(array, ndarray::kDType));
  const PyObject* data = field_at<PyObject*>(array, ndarray::kData);
  const std::span<const std::int64_t> shape = vector_at(array, ndarray::kShape);
  view.assign(field_at<void*>(data, memory_pointer::kAddress), item.dtype, item.size,
              Device::gpu(field_at<int>(data, memory_pointer::kDevice)),
              static_cast<int>(shape.size()), shape.data(),
              vector_at(array, ndarray::kStrides).data(), 1);
  item.note_fields(view);
}

/// An array as CuPy's getters give it.
struct Getters {
  explicit Getters(nb::handle array)
      : dtype(array.attr("dtype")),
        data(array.attr("data")),
        address(to_address(data.attr("ptr"), "data.ptr")),
        device(nb::cast<int>(data.attr("device_id"))),
        shape(to_sizes(array.attr("shape"), "shape")),
        strides(to_sizes(array.attr("strides"), "strides")) {}

  void read(ArrayView& view) const {
    const ItemType item = numpy_item_type(dtype.ptr());
    view.assign(address, item.dtype, item.size, Device::gpu(device), static_cast<int>(shape.size()),
                shape.data(), strides.data(), 1);
    item.note_fields(view);
  }

  /// In this order, no pointer is followed until the fields around it have proved right.
  bool agree_with_fields(PyObject* array) const {
    return Py_TYPE(array)->tp_basicsize >= ndarray::kLeastSize &&
           Py_TYPE(data.ptr())->tp_basicsize >= memory_pointer::kLeastSize &&
           field_at<PyObject*>(array, ndarray::kDType) == dtype.ptr() &&
           field_at<PyObject*>(array, ndarray::kData) == data.ptr() &&
           field_at<void*>(data.ptr(), memory_pointer::kAddress) == address &&
           field_at<int>(data.ptr(), memory_pointer::kDevice) == device &&
           std::ranges::equal(vector_at(array, ndarray::kShape), shape) &&
           std::ranges::equal(vector_at(array, ndarray::kStrides), strides);
  }

  /// Whether agreeing says much: zeros and equal values could agree by chance.
  bool is_telling() const { return address && shape != strides; }

  nb::object dtype;
  nb::object data;
  void* address;
  int device;
  std::vector<std::int64_t> shape;
  std::vector<std::int64_t> strides;
};

/// Reads the object's fields directly, once they have agreed with the getters; else the getters.
class CupyReader final : public Reader {
 public:
  explicit CupyReader(PyTypeObject* type)
      : Reader(type), current_stream_(if_imported("cupy", "cuda").attr("get_current_stream")) {}

  bool has_current_stream() const override { return true; }

  Argument read(PyObject* object, Call& call, ArrayView& view) override {
    // An array from __new__ alone has None for its data.
    if (route_ == Route::Fields && field_at<PyObject*>(object, ndarray::kData) != Py_None)
        [[likely]] {
      read_fields(object, view);
    } else {
      read_slowly(object, view);
    }
    call.set_current_stream(view, current_stream_.ptr(), [&] {
      static PyObject* const handle = interned("ptr");
      const nb::object stream =
          own(PyObject_CallOneArg(current_stream_.ptr(), nb::int_(view.device().index()).ptr()));
      void* address = PyLong_AsVoidPtr(attribute(stream, handle).ptr());
      if (!address && PyErr_Occurred()) throw nb::python_error();
      return static_cast<Stream>(address);
    });
    return {view, label()};
  }

 private:
  enum class Route : std::uint8_t { Undecided, Fields, Getters };

  [[gnu::noinline]] void read_slowly(PyObject* object, ArrayView& view) {
    const Getters getters(object);
    getters.read(view);
    if (route_ == Route::Undecided && getters.is_telling()) {
      route_ = getters.agree_with_fields(object) ? Route::Fields : Route::Getters;
    }
  }

  nb::object current_stream_;
  Route route_ = Route::Undecided;
};

}  // namespace

ReaderPtr cupy_reader(PyObject* object) {
  if (!is_subclass(Py_TYPE(object), "cupy", "ndarray")) return nullptr;
  return std::make_unique<CupyReader>(Py_TYPE(object));
}

}  // namespace kernlet::python
