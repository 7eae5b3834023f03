// Tuples and structs, which are passed by value.
#include <vector>

#include "bindings/arrays/readers/buffer.h"
#include "bindings/arrays/readers/reader.h"
#include "bindings/scalars/dtypes.h"

namespace kernlet::python {
namespace {

class TupleReader final : public Reader {
 public:
  using Reader::Reader;

  Argument read(PyObject* object, Call& call, ArrayView&) override {
    // A list may change while its items are read, and may hold itself.
    const auto& tuple = call.keep<nb::object>(own(PySequence_Tuple(object)));
    if (++depth_ > ArrayView::kMaxRank) {
      --depth_;
      throw ArgumentValueError("It is nested too deeply. Pass an array.");
    }
    const std::unique_ptr<int, void (*)(int*)> leave(&depth_, [](int* depth) { --*depth; });
    auto& items = call.keep<std::vector<Argument>>(nb::len(tuple));
    auto& view = call.keep<ArrayView>();
    for (std::size_t i = 0; i < items.size(); ++i) {
      PyObject* item = PyTuple_GET_ITEM(tuple.ptr(), i);
      items[i] = reader_for(item).read(item, call, view);
      if (items[i].array())
        throw ArgumentTypeError("It holds an array. Pass each array by itself.");
    }
    return Argument::tuple(items, label());
  }

 private:
  static inline thread_local int depth_ = 0;
};

class StructReader final : public Reader {
 public:
  explicit StructReader(PyTypeObject* type)
      : Reader(type),
        from_numpy_(is_subclass(type, "numpy", "void")),
        swapped_(is_subclass(type, "ctypes", "BigEndianStructure")) {}

  Argument read(PyObject* object, Call& call, ArrayView&) override {
    if (from_numpy_ && numpy_item_type(nb::getattr(object, "dtype").ptr()).dtype != DType::Record) {
      throw ArgumentTypeError("It holds Python objects. Give its fields numeric dtypes.");
    }
    if (swapped_)
      throw ArgumentValueError("It has a foreign byte order. Use a plain ctypes.Structure.");
    const Buffer& buffer = call.keep<Buffer>(object, PyBUF_SIMPLE);
    return Argument::bytes(
        {static_cast<const std::byte*>(buffer.buf), static_cast<std::size_t>(buffer.len)}, label());
  }

 private:
  bool from_numpy_;
  bool swapped_;
};

}  // namespace

ReaderPtr value_reader(PyObject* object) {
  PyTypeObject* type = Py_TYPE(object);
  if (PyTuple_Check(object) || PyList_Check(object)) return std::make_unique<TupleReader>(type);
  if (PyBytes_Check(object) || is_subclass(type, "numpy", "void") ||
      is_subclass(type, "ctypes", "Structure") || is_subclass(type, "ctypes", "Union")) {
    return std::make_unique<StructReader>(type);
  }
  return nullptr;
}

}  // namespace kernlet::python
