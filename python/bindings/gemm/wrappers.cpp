#include "bindings/gemm/wrappers.h"

#include "bindings/arrays/readers/reader.h"
#include "bindings/bind.h"
#include "bindings/gemm/autograd.h"
#include "bindings/gemm/results.h"
#include "bindings/gemm/traced.h"
#include "bindings/kernel/source_options.h"
#include "gemm/problem/wrappers.h"
#include "kernlet/gemm/grouped.h"

namespace kernlet::python {
namespace {

// The package gives these as it is imported. The references are never dropped.
PyTypeObject* grouped_type = nullptr;
PyTypeObject* quantized_type = nullptr;

nb::object parts_of(nb::handle wrapper) {
  static PyObject* const name = interned("_parts");
  return attribute(wrapper, name);
}

class WrapperReader final : public Reader {
 public:
  using Reader::Reader;

  Argument read(PyObject* object, Call& call, ArrayView& view) override {
    static PyObject* const form_name = interned("_form");
    const nb::object parts = parts_of(object);
    const Argument all = reader_for(parts.ptr()).read(parts.ptr(), call, view);
    const Arguments items = all.items();
    if (Py_TYPE(object) == grouped_type)
      return call.keep<gemm::Grouped>(items[0], items[1], items[2]);
    const nb::object form = attribute(object, form_name);
    return call.keep<gemm::Quantized>(gemm::Encoding::parse(nb::borrow<nb::str>(form[0]).c_str()),
                                      items[0], items[1], nb::cast<bool>(form[1]));
  }

  void note_write(PyObject* object) override {
    const nb::object parts = parts_of(object);
    reader_for(parts.ptr()).note_write(parts.ptr());
  }
};

}  // namespace

bool is_wrapper(PyObject* object) {
  return Py_TYPE(object) == grouped_type || Py_TYPE(object) == quantized_type;
}

bool is_quantized(PyObject* object) { return Py_TYPE(object) == quantized_type; }

nb::object with_each_part(nb::handle wrapper, const std::function<nb::object(nb::handle)>& change) {
  return wrapper.attr("_with_parts")(tuple_of(tuple_items(parts_of(wrapper)), change));
}

ReaderPtr wrapper_reader(PyObject* object) {
  return is_wrapper(object) ? std::make_unique<WrapperReader>(Py_TYPE(object)) : nullptr;
}

PyObject* without_groups(PyObject* object) {
  return Py_TYPE(object) == grouped_type ? tuple_items(parts_of(object))[0] : object;
}

PyObject* innermost(PyObject* object) {
  return is_wrapper(object) ? innermost(tuple_items(parts_of(object))[0]) : object;
}

const Argument& innermost(const Argument& argument) {
  return detail::is_grouped(argument) || detail::is_quantized(argument)
             ? innermost(argument.items()[1])
             : argument;
}

nb::object new_quantized(nb::handle like, const Argument& read, std::span<const std::int64_t> shape,
                         const gemm::Encoding& encoding, nb::handle values) {
  return nb::handle(reinterpret_cast<PyObject*>(quantized_type))(
      values ? nb::borrow(values)
             : new_result(like, read, encoding.values_shape(shape), encoding.values_dtype()),
      new_result(like, read, encoding.scales_shape(shape), encoding.scales_dtype()),
      to_str(encoding.to_string()));
}

nb::object finish_quantized(nb::handle like, const nb::object& quantized) {
  if (is_tensor(like.ptr())) return quantized;
  return with_each_part(quantized,
                        [&](nb::handle x) { return finish_result(like, nb::borrow(x)); });
}

void bind_wrappers(nb::module_& module) {
  module.def("_set_wrappers", [](const nb::type_object& grouped, const nb::type_object& quantized) {
    grouped_type = reinterpret_cast<PyTypeObject*>(grouped.inc_ref().ptr());
    quantized_type = reinterpret_cast<PyTypeObject*>(quantized.inc_ref().ptr());
  });
}

}  // namespace kernlet::python
