#include "bindings/arrays/readers/reader.h"
#include "bindings/bind.h"
#include "sequence/placeholder.h"

namespace kernlet::python {
namespace {

struct PyPointer {
  /// Read again at each launch, for its address and stream may change. Null for a bare address.
  nb::object array;
  void* address = nullptr;
};

PyPointer make_pointer(nb::handle target) {
  PyObject* object = target.ptr();
  const Call call(&object, 1);
  const Argument& argument = call.arguments()[0];
  if (argument.kind() == Argument::Kind::Number || argument.kind() == Argument::Kind::HugeInteger) {
    return {{}, to_address(target, "a Pointer's address")};
  }
  if (argument.kind() == Argument::Kind::Null) return {};
  if (argument.kind() == Argument::Kind::Unchecked) return nb::cast<PyPointer>(target);
  if (!detail::placeholder_in(argument)) call.array("Pointer");
  return {nb::borrow(target), nullptr};
}

class PointerReader final : public Reader {
 public:
  using Reader::Reader;

  Argument read(PyObject* object, Call& call, ArrayView& view) override {
    const auto& pointer = nb::cast<const PyPointer&>(nb::handle(object));
    if (!pointer.array.is_valid()) return Pointer(pointer.address);
    const Argument array = reader_for(pointer.array.ptr()).read(pointer.array.ptr(), call, view);
    if (detail::placeholder_in(array))
      return call.keep<Placeholder>(nb::cast<const Placeholder&>(pointer.array).unchecked());
    return {Pointer(view), array.origin()};
  }

  void note_write(PyObject* object) override {
    PyObject* array = nb::cast<const PyPointer&>(nb::handle(object)).array.ptr();
    if (array) reader_for(array).note_write(array);
  }
};

}  // namespace

ReaderPtr pointer_reader(PyObject* object) {
  return nb::isinstance<PyPointer>(object) ? std::make_unique<PointerReader>(Py_TYPE(object))
                                           : nullptr;
}

void bind_pointer(nb::module_& module) {
  nb::class_<PyPointer>(module, "Pointer", nb::is_final(),
                        "An unchecked pointer: the one way round the dtype and layout checks.")
      .def(
          "__init__",
          [](PyPointer* self, nb::handle target) { new (self) PyPointer(make_pointer(target)); },
          nb::arg("array_or_address").none())
      .def("__repr__", [](const PyPointer& self) {
        return to_text(cat("kernlet.Pointer(",
                           self.array.is_valid()
                               ? cat('<', type_label(Py_TYPE(self.array.ptr())), '>')
                               : detail::hex(reinterpret_cast<std::uintptr_t>(self.address)),
                           ')'));
      });
}

}  // namespace kernlet::python
