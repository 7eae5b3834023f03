// The classes, and how their objects are made.
#include "bindings/scalars/scalars.h"

#include <array>
#include <cmath>
#include <utility>

#include "bindings/arrays/readers/reader.h"
#include "bindings/bind.h"
#include "bindings/errors.h"
#include "bindings/scalars/dtypes.h"
#include "sequence/placeholder.h"

namespace kernlet::python {
namespace {

// In the order of DType.
constexpr auto kNames =
    std::to_array({"kernlet.Boolean", "kernlet.Int8", "kernlet.Int16", "kernlet.Int32",
                   "kernlet.Int64", "kernlet.Uint8", "kernlet.Uint16", "kernlet.Uint32",
                   "kernlet.Uint64", "kernlet.Float16", "kernlet.BFloat16", "kernlet.Float32",
                   "kernlet.Float64", "kernlet.Float8E4M3FN", "kernlet.Float8E5M2"});

PyTypeObject* base_class = nullptr;
std::array<PyTypeObject*, kNames.size()> classes{};

// Objects that were freed, to be used again without the allocator.
std::array<PyScalar*, 64> spares{};
std::size_t spare_count = 0;

void deallocate(PyObject* self) {
  Py_DECREF(Py_TYPE(self));
  if (spare_count < spares.size()) {
    spares[spare_count++] = reinterpret_cast<PyScalar*>(self);
  } else {
    PyObject_Free(self);
  }
}

inline PyObject* allocate(const Scalar& scalar) {
  auto* self = spare_count > 0 ? spares[--spare_count]
                               : static_cast<PyScalar*>(PyObject_Malloc(sizeof(PyScalar)));
  if (!self) return PyErr_NoMemory();
  self->scalar = scalar;
  return PyObject_Init(&self->header, classes[static_cast<std::size_t>(scalar.dtype())]);
}

Scalar from_huge_integer(DType dtype, PyObject* object, const Argument::HugeInteger& huge) {
  if (dtype == DType::Bool) return true;
  if (is_integral(dtype)) return Scalar::from_bits(dtype, PyLong_AsUnsignedLongLongMask(object));
  if (std::isinf(huge.nearest)) {
    throw ArgumentOverflowError(
        "The integer is too large for any float. Pass math.inf if that is meant.");
  }
  return Scalar(dtype == DType::Float64 ? huge.nearest : huge.odd).to(dtype);
}

[[gnu::noinline]] PyObject* construct_slowly(DType dtype, PyObject* const* objects,
                                             std::size_t count, PyObject* keywords) {
  return guarded([&] {
    const char* name = kNames[static_cast<std::size_t>(dtype)];
    if (count != 1 || (keywords && PyTuple_GET_SIZE(keywords) > 0)) {
      throw ArgumentTypeError(cat(name, " takes one number, by position."));
    }
    const Call call(objects, 1);
    const Argument& argument = call.arguments()[0];
    if (argument.kind() == Argument::Kind::HugeInteger) {
      return allocate(from_huge_integer(dtype, objects[0], argument.huge_integer()));
    }
    if (detail::placeholder_in(argument)) nb::handle(objects[0]).attr("_refuse")(name);
    if (argument.kind() != Argument::Kind::Number) {
      throw ArgumentTypeError(cat(name, ": expected a number, got ", argument.describe(),
                                  ". Convert it first, with int(x), float(x) or x.item()."));
    }
    return allocate(argument.number().to(dtype));
  });
}

template <DType kDType>
PyObject* construct(PyObject*, PyObject* const* objects, std::size_t flags, PyObject* keywords) {
  const std::size_t count = PyVectorcall_NARGS(flags);
  if (count == 1 && !keywords) [[likely]] {
    PyObject* object = objects[0];
    if constexpr (is_integral(kDType) && kDType != DType::Bool) {
      // The mask is the wrapping, for an integer of any size.
      if (PyLong_CheckExact(object))
        return allocate(Scalar::from_bits(kDType, PyLong_AsUnsignedLongLongMask(object)));
    } else if (PyFloat_CheckExact(object)) {
      const double value = PyFloat_AS_DOUBLE(object);
      return allocate(kDType == DType::Float32 ? Scalar(static_cast<float>(value))
                                               : Scalar(value).to(kDType));
    }
  }
  return construct_slowly(kDType, objects, count, keywords);
}

PyObject* construct_from_tuple(PyTypeObject* type, PyObject* arguments, PyObject* keywords) {
  return PyVectorcall_Call(reinterpret_cast<PyObject*>(type), arguments, keywords);
}

template <std::size_t... kIndex>
constexpr std::array<vectorcallfunc, kNames.size()> constructors(std::index_sequence<kIndex...>) {
  return {construct<static_cast<DType>(kIndex)>...};
}

/// `Float32.dtype`, which is how NumPy, and all that follow it, take the class as a dtype. It is a
/// descriptor so that importing kernlet does not import NumPy.
struct DTypeAttribute {
  DType dtype;
};

PyTypeObject* make_class(const char* name, unsigned flags, PyType_Slot* slots, PyTypeObject* base) {
  PyType_Spec spec = {name, sizeof(PyScalar), 0, flags | unsigned{Py_TPFLAGS_IMMUTABLETYPE}, slots};
  return reinterpret_cast<PyTypeObject*>(
      own(PyType_FromSpecWithBases(&spec, reinterpret_cast<PyObject*>(base))).release().ptr());
}

class TypedScalarReader final : public Reader {
 public:
  using Reader::Reader;
  Argument read(PyObject* object, Call&, ArrayView&) override {
    return {scalar_in(object), label()};
  }
};

}  // namespace

bool is_typed_scalar(PyObject* object) { return Py_TYPE(object)->tp_base == base_class; }

std::optional<DType> dtype_of_class(nb::handle object) {
  for (std::size_t i = 0; i < classes.size(); ++i) {
    if (object.ptr() == reinterpret_cast<PyObject*>(classes[i])) return static_cast<DType>(i);
  }
  return std::nullopt;
}

nb::handle class_of(DType dtype) {
  if (static_cast<std::size_t>(dtype) >= classes.size()) {
    throw ArgumentTypeError(
        cat("There is no typed scalar for ", name_of(dtype), ". Choose a real type."));
  }
  return reinterpret_cast<PyObject*>(classes[static_cast<std::size_t>(dtype)]);
}

PyObject* wrap(const Scalar& scalar) {
  class_of(scalar.dtype());
  return allocate(scalar);
}

nb::object plain_value(const Scalar& scalar) {
  if (scalar.dtype() == DType::Bool) return nb::bool_(scalar.bits() != 0);
  if (is_signed_integer(scalar.dtype())) return nb::int_(scalar.to_int64());
  if (is_integral(scalar.dtype())) return nb::int_(scalar.bits());
  return nb::float_(scalar.to_double());
}

ReaderPtr typed_scalar_reader(PyObject* object) {
  return is_typed_scalar(object) ? std::make_unique<TypedScalarReader>(Py_TYPE(object)) : nullptr;
}

void bind_scalars(nb::module_& module) {
  nb::class_<DTypeAttribute>(module, "_DTypeAttribute")
      .def("__get__", [](const DTypeAttribute& self, const nb::args&) {
        return to_numpy_dtype({self.dtype, size_of(self.dtype)});
      });
  std::vector<PyType_Slot> shared = scalar_slots();
  base_class = make_class("kernlet.Scalar", Py_TPFLAGS_BASETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                          shared.data(), nullptr);
  module.attr("Scalar") = nb::handle(reinterpret_cast<PyObject*>(base_class));

  constexpr auto kConstructors = constructors(std::make_index_sequence<kNames.size()>());
  for (std::size_t i = 0; i < classes.size(); ++i) {
    const auto dtype = static_cast<DType>(i);
    const auto index = +[](PyObject* self) { return PyNumber_Long(self); };
    PyType_Slot slots[] = {{Py_tp_new, reinterpret_cast<void*>(construct_from_tuple)},
                           {Py_tp_dealloc, reinterpret_cast<void*>(deallocate)},
                           {is_integral(dtype) ? Py_nb_index : 0, reinterpret_cast<void*>(index)},
                           {}};
    PyTypeObject* type = classes[i] = make_class(kNames[i], 0, slots, base_class);
    type->tp_vectorcall = kConstructors[i];
    const auto attributes = nb::borrow<nb::dict>(type->tp_dict);
    attributes["width"] = dtype == DType::Bool ? 1 : 8 * size_of(dtype);
    attributes["dtype"] = DTypeAttribute{dtype};
    PyType_Modified(type);
    module.attr(kNames[i] + std::string_view("kernlet.").size()) = class_of(dtype);
  }
  // NumPy's scalars then leave "np.int8(1) + Int8(1)" to us, and its arrays do not.
  nb::borrow<nb::dict>(base_class->tp_dict)["__array_priority__"] = -1.0;
  PyType_Modified(base_class);
  // Only the classes above may derive from it, for their objects alone hold a Scalar.
  base_class->tp_flags &= ~Py_TPFLAGS_BASETYPE;
}

}  // namespace kernlet::python
