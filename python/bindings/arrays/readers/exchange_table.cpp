#include "bindings/arrays/readers/exchange_table.h"

namespace kernlet::python {
namespace {

class ExchangeTableReader final : public Reader {
 public:
  ExchangeTableReader(PyTypeObject* type, const dlpack::ExchangeTable& table)
      : Reader(type), table_(table) {}

  bool has_current_stream() const override { return true; }

  Argument read(PyObject* object, Call& call, ArrayView& view) override {
    read_through(table_, object, call, view);
    return {view, label()};
  }

 private:
  const dlpack::ExchangeTable& table_;
};

}  // namespace

const dlpack::ExchangeTable* exchange_table_of(PyTypeObject* type) {
  constexpr const char* kName = "dlpack_exchange_api";
  const nb::object capsule =
      nb::getattr(reinterpret_cast<PyObject*>(type), "__dlpack_c_exchange_api__", nb::none());
  if (!PyCapsule_IsValid(capsule.ptr(), kName)) return nullptr;
  const auto* table =
      static_cast<const dlpack::ExchangeTable*>(PyCapsule_GetPointer(capsule.ptr(), kName));
  while (table && table->version.major != 1) table = table->older;
  return table && table->export_view && table->current_stream ? table : nullptr;
}

ReaderPtr exchange_table_reader(PyObject* object) {
  const dlpack::ExchangeTable* table = exchange_table_of(Py_TYPE(object));
  return table ? std::make_unique<ExchangeTableReader>(Py_TYPE(object), *table) : nullptr;
}

}  // namespace kernlet::python
