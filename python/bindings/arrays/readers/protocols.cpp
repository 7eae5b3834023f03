// Objects of no known library, and JAX's. Each object is asked, since a protocol may be an
// attribute of its own.
#include "bindings/arrays/readers/array_interface.h"
#include "bindings/arrays/readers/buffer.h"
#include "bindings/arrays/readers/reader.h"

namespace kernlet::python {
namespace {

class ProtocolReader final : public Reader {
 public:
  explicit ProtocolReader(PyObject* object)
      : Reader(Py_TYPE(object)),
        from_jax_(is_subclass(Py_TYPE(object), "jax", "Array")),
        is_traced_(is_subclass(Py_TYPE(object), "jax.core", "Tracer")) {}

  Argument read(PyObject* object, Call& call, ArrayView& view) override {
    static PyObject* const interface_name = interned("__cuda_array_interface__");
    static PyObject* const dlpack_name = interned("__dlpack__");
    if (is_traced_) {
      throw Refused({true, "a JAX tracer",
                     "It has no data yet. Inside jax.jit, launch a kernel with kernlet.jax.call; "
                     "call GEMMs and sequences outside it."});
    }
    const bool has_dlpack = PyObject_HasAttr(object, dlpack_name) != 0;
    nb::object interface;
    try {
      if (!from_jax_) interface = optional_attribute(object, interface_name);
    } catch (const nb::python_error& error) {
      if (!has_dlpack || !error.matches(PyExc_Exception)) throw;
    }
    // The interface is preferred where it can be, since it alone orders later work after the
    // launch.
    if (interface.is_valid() && (!has_dlpack || is_complete_interface(interface))) {
      read_array_interface(interface, view);
    } else if (has_dlpack) {
      call.borrow(object, view);
      // JAX's arrays are immutable, though it does not say so.
      if (from_jax_) view.set_read_only(true);
    } else if (PyObject_CheckBuffer(object) && !is_subclass(Py_TYPE(object), "numpy", "generic")) {
      read_buffer(object, call, view);
    } else {
      throw Refused({true, detail::with_article(label()), ""});
    }
    return {view, from_jax_ ? "jax.Array" : label()};
  }

 private:
  bool from_jax_;
  bool is_traced_;
};

}  // namespace

ReaderPtr protocol_reader(PyObject* object) { return std::make_unique<ProtocolReader>(object); }

}  // namespace kernlet::python
