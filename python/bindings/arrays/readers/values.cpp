// Tuples, lists and structs.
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
    auto& views = call.keep<std::vector<ArrayView>>(items.size());
    for (std::size_t i = 0; i < items.size(); ++i) {
      PyObject* item = PyTuple_GET_ITEM(tuple.ptr(), i);
      items[i] = reader_for(item).read(item, call, views[i]);
      if (items[i].array()) call.note_array(*items[i].array(), item);
    }
    return Argument::tuple(items, label());
  }

  void note_write(PyObject* object) override {
    for (const nb::handle item : own(PySequence_Tuple(object))) {
      if (!PyTuple_Check(item.ptr()) && !PyList_Check(item.ptr()))
        reader_for(item.ptr()).note_write(item.ptr());
    }
  }

 private:
  static inline thread_local int depth_ = 0;
};

class StructReader final : public Reader {
 public:
  explicit StructReader(PyTypeObject* type)
      : Reader(type),
        from_numpy_(is_subclass(type, "numpy", "void")),
        swapped_(is_subclass(type, "ctypes", "BigEndianStructure")) {
    if (swapped_ || !is_subclass(type, "ctypes", "Structure")) return;
    try {
      const nb::object dtype = nb::module_::import_("numpy").attr("dtype")(
          nb::handle(reinterpret_cast<PyObject*>(type)));
      declared_.fields = numpy_item_type(dtype.ptr()).fields;
    } catch (const std::exception&) {
      declared_.fields = DType::Other;  // NumPy has no dtype for pointers or bit fields.
    }
  }

  Argument read(PyObject* object, Call& call, ArrayView&) override {
    const ItemType item =
        from_numpy_ ? numpy_item_type(nb::getattr(object, "dtype").ptr()) : declared_;
    if (item.dtype != DType::Record)
      throw ArgumentTypeError("It holds Python objects. Give its fields numeric dtypes.");
    if (swapped_)
      throw ArgumentValueError("It has a foreign byte order. Use a plain ctypes.Structure.");
    const Buffer& buffer = call.keep<Buffer>(object, PyBUF_SIMPLE);
    return Argument::bytes(
        {static_cast<const std::byte*>(buffer.buf), static_cast<std::size_t>(buffer.len)}, label(),
        item.fields);
  }

 private:
  bool from_numpy_;
  bool swapped_;
  ItemType declared_{DType::Record, 0};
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
