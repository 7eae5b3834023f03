#include "bindings/gemm/keywords.h"

#include "bindings/kernel/launch_options.h"
#include "bindings/kernel/source_options.h"
#include "bindings/scalars/dtypes.h"
#include "sequence/placeholder.h"

namespace kernlet::python {
namespace {

/// The keyword's entry for a result, or null for the default.
PyObject* entry_for(const PyGemm& function, std::string_view keyword, nb::handle given,
                    std::size_t index) {
  if (!given.is_valid() || !function.gives_tuple) return given.ptr();
  const std::size_t count = function.gemm.epilogue().result_count();
  if (!PyTuple_Check(given.ptr()) || tuple_items(given).size() != count) {
    throw ArgumentTypeError(cat(function.name(), ", ", keyword, ": expected a tuple of ", count,
                                ", one for each result, got ", describe(given),
                                ". Put None where the default will do."));
  }
  PyObject* entry = tuple_items(given)[index];
  return entry == Py_None ? nullptr : entry;
}

}  // namespace

GemmKeywords::GemmKeywords(PyObject* given) {
  PyObject* name = nullptr;
  PyObject* value = nullptr;
  for (Py_ssize_t at = 0; given && PyDict_Next(given, &at, &name, &value) != 0;) {
    const std::string_view key = nb::borrow<nb::str>(name).c_str();
    const nb::handle present = value == Py_None ? nullptr : value;
    if (key == "out") {
      out = present;
    } else if (key == "out_dtype") {
      out_dtype = present;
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

OutputKeywords::OutputKeywords(const PyGemm& function, const GemmKeywords& keywords)
    : function_(function) {
  for (std::size_t i = 0; i < function.gemm.epilogue().result_count(); ++i) {
    outs_.push_back(entry_for(function, "out", keywords.out, i));
    PyObject* dtype = entry_for(function, "out_dtype", keywords.out_dtype, i);
    dtypes_.push_back(dtype ? std::optional(to_item_type(dtype).dtype) : std::nullopt);
  }
}

void OutputKeywords::check_dtype(std::size_t index, const Argument& array) const {
  const std::optional<DType>& dtype = dtypes_[index];
  if (!dtype) return;
  const detail::PlaceholderState* placeholder = detail::placeholder_in(array);
  const ArrayView* view = placeholder ? placeholder->layout() : array.array();
  if (!view || *dtype == view->dtype()) return;
  throw ArgumentTypeError(cat(function_.name(), ": out_dtype is ", name_of(*dtype), ", but out is ",
                              Argument(*view, placeholder ? "array" : array.origin()).describe(),
                              ". Pass only one of them."));
}

DType OutputKeywords::dtype(std::size_t index, DType usual) const {
  if (dtypes_[index] || !is_integral(usual)) return dtypes_[index].value_or(usual);
  throw ArgumentTypeError(cat(function_.name(), ": ",
                              function_.gives_tuple ? cat("result ", index) : "the result",
                              " is an integer made of indices, which A's dtype would round. Give "
                              "it an out_dtype, such as int32."));
}

}  // namespace kernlet::python
