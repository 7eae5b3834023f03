#include "bindings/scalars/dtypes.h"

#include <array>

#include "bindings/scalars/scalars.h"

namespace kernlet::python {
namespace {

/// Of a struct whose fields have one dtype, and follow each other with no padding.
DType field_dtype(nb::handle record, std::uint32_t size) {
  const nb::object names = record.attr("names");
  std::optional<DType> common;
  std::uint32_t offset = 0;
  for (const nb::handle name : names.is_none() ? nb::tuple() : nb::tuple(names)) {
    const nb::object field = record.attr("fields")[name];
    const DType dtype =
        dtype_named(to_string(field[0].attr("base").attr("name"))).value_or(DType::Other);
    // A field called y in the place of x would be read as x.
    const std::size_t lane = nb::len(name) == 1 ? std::string_view("xyzw").find(to_string(name))
                                                : std::string_view::npos;
    const bool is_misplaced = lane != std::string_view::npos && lane * size_of(dtype) != offset;
    if (dtype != common.value_or(dtype) || nb::cast<std::uint32_t>(field[1]) != offset ||
        is_misplaced)
      return DType::Other;
    common = dtype;
    offset += nb::cast<std::uint32_t>(field[0].attr("itemsize"));
  }
  return offset == size ? common.value_or(DType::Other) : DType::Other;
}

[[gnu::noinline]] ItemType inspect(nb::handle dtype) {
  if (!nb::cast<bool>(dtype.attr("isnative"))) {
    throw ArgumentValueError(cat("Its dtype ", to_string(dtype),
                                 " has a foreign byte order. Convert ",
                                 "it with x.astype(x.dtype.newbyteorder('='))."));
  }
  const auto size = nb::cast<std::uint32_t>(dtype.attr("itemsize"));
  const std::string name = to_string(dtype.attr("name"));
  const bool record = name.starts_with("void") || !dtype.attr("fields").is_none();
  if (record && !nb::cast<bool>(dtype.attr("hasobject")))
    return {DType::Record, size, field_dtype(dtype, size)};
  return {dtype_named(name).value_or(DType::Other), size};
}

}  // namespace

ItemType numpy_item_type(PyObject* dtype) {
  struct Entry {
    PyObject* dtype;  // A strong reference, or the address could come back as another dtype.
    ItemType type;
  };
  static std::array<Entry, 32> cache{};
  static std::size_t next = 0;
  for (const Entry& entry : cache) {
    if (entry.dtype == dtype) return entry.type;
  }
  const ItemType type = inspect(dtype);
  Entry& entry = cache[next++ % cache.size()];
  const nb::object evicted = nb::steal(entry.dtype);
  entry = {Py_NewRef(dtype), type};
  return type;
}

ItemType to_item_type(nb::handle dtype) {
  if (const std::optional<DType> ours = dtype_of_class(dtype)) return {*ours, size_of(*ours)};
  ItemType type{DType::Other, 0};
  const bool is_name = PyUnicode_Check(dtype.ptr());
  const bool from_torch = !is_name && is_subclass(Py_TYPE(dtype.ptr()), "torch", "dtype");
  if (from_torch || is_name) {
    const std::string name = to_string(dtype);
    type.dtype = dtype_named(name.substr(name.find('.') + 1)).value_or(DType::Other);
    type.size = size_of(type.dtype);
  }
  if (type.dtype == DType::Other && !from_torch && !dtype.is_none()) {
    try {
      type = numpy_item_type(nb::module_::import_("numpy").attr("dtype")(dtype).ptr());
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_TypeError) && !error.matches(PyExc_ValueError)) throw;
    }
  }
  if (type.dtype == DType::Other || type.size == 0) {
    throw ArgumentTypeError(cat("Expected a dtype that CUDA C++ has a type for, got ",
                                describe(dtype),
                                ". Pass one such as \"float32\", numpy.int64 or torch.bfloat16."));
  }
  return type;
}

nb::object to_numpy_dtype(ItemType type) {
  const nb::object make = nb::module_::import_("numpy").attr("dtype");
  const std::string name(name_of(type.dtype));
  switch (type.dtype) {
    case DType::BFloat16:
    case DType::Float8E4M3FN:
    case DType::Float8E5M2:
    case DType::Float8E8M0FNU:
      return make(nb::module_::import_("ml_dtypes").attr(name.c_str()));
    case DType::Float4E2M1FNx2:
      return make("uint8");
    case DType::Record:
    case DType::Other:
      return make(cat('V', type.size).c_str());
    default:
      return make(name.c_str());
  }
}

}  // namespace kernlet::python
