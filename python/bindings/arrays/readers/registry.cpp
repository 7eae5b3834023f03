#include <array>
#include <unordered_map>

#include "bindings/arrays/readers/reader.h"

namespace kernlet::python {
namespace {

class NoneReader final : public Reader {
 public:
  using Reader::Reader;
  Argument read(PyObject*, Call&, ArrayView&) override { return {nullptr, "None"}; }
};

ReaderPtr choose(PyObject* object) {
  if (object == Py_None) return std::make_unique<NoneReader>(Py_TYPE(object));
  // The particular before the general: numpy.float64 is also a float, and arrays have __index__.
  for (const auto make :
       {placeholder_reader, pointer_reader, device_array_reader, typed_scalar_reader,
        numpy_scalar_reader, builtin_number_reader, torch_reader, cupy_reader, numba_reader,
        numpy_array_reader, exchange_table_reader, tensor_map_reader, array_spec_reader,
        wrapper_reader, value_reader, other_number_reader}) {
    if (ReaderPtr reader = make(object)) return reader;
  }
  return protocol_reader(object);
}

[[gnu::noinline]] Reader& look_up(PyObject* object) {
  static auto& readers = *new std::unordered_map<PyTypeObject*, ReaderPtr>;
  PyTypeObject* type = Py_TYPE(object);
  if (const auto found = readers.find(type); found != readers.end()) return *found->second;
  // Choosing runs Python code, so another thread may get there first.
  const auto [entry, added] = readers.try_emplace(type, choose(object));
  if (added) Py_INCREF(type);  // Or its address could come back as another type.
  return *entry->second;
}

}  // namespace

Reader& reader_for(PyObject* object) {
  struct Recent {
    PyTypeObject* type;
    Reader* reader;
  };
  static std::array<Recent, 256> recent{};
  PyTypeObject* type = Py_TYPE(object);
  Recent& slot = recent[reinterpret_cast<std::uintptr_t>(type) * 0x9e3779b97f4a7c15 >> 56];
  if (slot.type != type) slot = {type, &look_up(object)};
  return *slot.reader;
}

}  // namespace kernlet::python
