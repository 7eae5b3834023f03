#include "bindings/gemm/keywords.h"

#include "bindings/kernel/launch_options.h"
#include "bindings/kernel/source_options.h"
#include "bindings/scalars/dtypes.h"
#include "sequence/placeholder.h"

namespace kernlet::python {

GemmKeywords::GemmKeywords(PyObject* given) {
  PyObject* name = nullptr;
  PyObject* value = nullptr;
  for (Py_ssize_t at = 0; given && PyDict_Next(given, &at, &name, &value) != 0;) {
    const std::string_view key = nb::borrow<nb::str>(name).c_str();
    const nb::handle present = value == Py_None ? nullptr : value;
    if (key == "out") {
      out = present;
    } else if (key == "out_dtype") {
      if (present.is_valid()) out_dtype = to_item_type(present).dtype;
    } else if (key == "engine") {
      options.engine = gemm::engine_named(to_name(value, "the engine"));
    } else if (key == "tf32") {
      options.tf32 = static_cast<bool>(nb::bool_(nb::handle(value)));
    } else if (key == "stream") {
      if (present.is_valid()) options.stream = to_stream(present);
    } else {
      has_others = true;
    }
  }
}

void GemmKeywords::check_out_dtype(const gemm::Gemm& function, const Argument& array) const {
  const detail::PlaceholderState* placeholder = detail::placeholder_in(array);
  const ArrayView* view = placeholder ? placeholder->layout() : array.array();
  if (!out_dtype || !view || *out_dtype == view->dtype()) return;
  throw ArgumentTypeError(cat(function.epilogue().name(), ": out_dtype is ", name_of(*out_dtype),
                              ", but out is ",
                              Argument(*view, placeholder ? "array" : array.origin()).describe(),
                              ". Pass only one of them."));
}

}  // namespace kernlet::python
