// The operators and methods of typed scalars.
#include <cmath>

#include "bindings/call.h"
#include "bindings/errors.h"
#include "bindings/scalars/dtypes.h"
#include "bindings/scalars/scalars.h"
#include "kernlet/base/arithmetic.h"

namespace kernlet::python {
namespace {

struct Operand {
  Scalar value;
  /// What it counts as. A bare number keeps its full value, and is rounded straight to the result's
  /// type: Float64(0.1) + 0.1 is 0.2.
  DType dtype;
  bool bare;
  /// Past 64 bits; `value` holds the low ones.
  std::optional<Argument::HugeInteger> huge{};
};

std::optional<Operand> to_operand(PyObject* object) {
  if (is_typed_scalar(object)) return Operand{scalar_in(object), scalar_in(object).dtype(), false};
  if (Py_TYPE(object)->tp_iter) return std::nullopt;  // Arrays and lists have their own operators.
  const Call call(&object, 1);
  const Argument& argument = call.arguments()[0];
  if (argument.kind() == Argument::Kind::HugeInteger) {
    const Scalar low = Scalar::from_bits(DType::Int64, PyLong_AsUnsignedLongLongMask(object));
    return Operand{low, DType::Int64, true, argument.huge_integer()};
  }
  if (argument.kind() != Argument::Kind::Number || is_complex(argument.number().dtype()))
    return std::nullopt;
  const Scalar& number = argument.number();
  return Operand{number, argument.is_literal() ? literal_dtype(number) : number.dtype(),
                 argument.is_literal()};
}

template <BinaryOp kOp>
PyObject* binary(PyObject* left, PyObject* right) {
  return guarded([&] {
    const std::optional<Operand> a = to_operand(left);
    const std::optional<Operand> b = to_operand(right);
    if (!a || !b) return Py_NewRef(Py_NotImplemented);
    const DType common = promote(a->dtype, b->dtype);
    const bool real = !is_integral(common) || kOp == BinaryOp::Divide;
    const auto value = [&](const Operand& x) {
      return x.huge && real ? Scalar(x.huge->nearest) : x.value;
    };
    return wrap(apply(kOp, value(*a), value(*b), common));
  });
}

PyObject* power(PyObject* base, PyObject* exponent, PyObject* modulus) {
  return modulus == Py_None ? binary<BinaryOp::Power>(base, exponent)
                            : Py_NewRef(Py_NotImplemented);
}

PyObject* divide_with_remainder(PyObject* left, PyObject* right) {
  return guarded([&] {
    nb::object quotient = own(binary<BinaryOp::FloorDivide>(left, right));
    if (quotient.is(nb::handle(Py_NotImplemented))) return quotient.release().ptr();
    return nb::make_tuple(quotient, own(binary<BinaryOp::Modulo>(left, right))).release().ptr();
  });
}

template <Scalar (*kFunction)(const Scalar&)>
PyObject* unary(PyObject* self) {
  return guarded([&] { return wrap(kFunction(scalar_in(self))); });
}

PyObject* rich_compare(PyObject* self, PyObject* other, int op) {
  return guarded([&] {
    const Scalar& ours = scalar_in(self);
    const std::optional<Operand> theirs = to_operand(other);
    if (!theirs || theirs->huge) return PyObject_RichCompare(plain_value(ours).ptr(), other, op);
    // So that Float32(0.1) == 0.1. Everything else is compared exactly.
    const bool rounds = theirs->bare && theirs->dtype == DType::Float32 &&
                        is_real_float(ours.dtype()) && std::isfinite(ours.to_double());
    const std::partial_ordering order = compare(
        ours, rounds ? theirs->value.to(promote(ours.dtype(), theirs->dtype)) : theirs->value);
    const bool results[] = {order < 0, order <= 0, order == 0, order != 0, order > 0, order >= 0};
    return PyBool_FromLong(results[op]);
  });
}

Py_hash_t hash(PyObject* self) {
  // Python hashes a NaN by its address, and the plain value is a new object each time.
  if (std::isnan(scalar_in(self).to_double())) return PyBaseObject_Type.tp_hash(self);
  return guarded<Py_hash_t>([&] { return PyObject_Hash(plain_value(scalar_in(self)).ptr()); }, -1);
}

/// A slot or method whose body gives an nb::object.
template <auto kBody, class... Rest>
PyObject* slot(PyObject* self, Rest... rest) {
  return guarded([&] { return kBody(scalar_in(self), rest...).release().ptr(); });
}

nb::object to_int(const Scalar& self) {
  if (!std::isfinite(self.to_double())) self.to(DType::Int64);  // Throws our error for it.
  return own(PyNumber_Long(plain_value(self).ptr()));
}

nb::object to_float(const Scalar& self) { return nb::float_(self.to_double()); }

nb::object text(const Scalar& self) {
  return self.dtype() == DType::Float32 ? to_text(self.to_string()) : nb::str(plain_value(self));
}

nb::object representation(const Scalar& self) {
  return nb::str("{}({})").format(class_of(self.dtype()).attr("__name__"), text(self));
}

nb::object value(const Scalar& self, void*) { return plain_value(self); }

nb::object format(const Scalar& self, PyObject* specification) {
  if (!PyObject_IsTrue(specification)) return text(self);
  return own(PyObject_Format(plain_value(self).ptr(), specification));
}

/// round() and its kin. Python would otherwise go through a float, and lose an Int64's low bits.
template <const char* kName>
nb::object as_plain_value(const Scalar& self, PyObject* arguments) {
  return own(PyObject_Call(
      nb::getattr(plain_value(self.dtype() == DType::Bool ? self.to(DType::Int8) : self), kName)
          .ptr(),
      arguments, nullptr));
}
constexpr char kRound[] = "__round__";
constexpr char kFloor[] = "__floor__";
constexpr char kCeil[] = "__ceil__";
constexpr char kTrunc[] = "__trunc__";

// Without it, arithmetic with a NumPy array gives an array of objects.
nb::object as_numpy(const Scalar& self, PyObject*, PyObject*) {
  return nb::module_::import_("numpy").attr("array")(plain_value(self), class_of(self.dtype()));
}

nb::object convert(const Scalar& self, PyObject* target) {
  if (target == reinterpret_cast<PyObject*>(&PyLong_Type)) return to_int(self);
  if (target == reinterpret_cast<PyObject*>(&PyFloat_Type)) return to_float(self);
  if (target == reinterpret_cast<PyObject*>(&PyBool_Type)) return plain_value(self.to(DType::Bool));
  return own(wrap(self.to(to_item_type(target).dtype)));
}

nb::object reinterpret(const Scalar& self, PyObject* target) {
  return own(wrap(bitcast(self, to_item_type(target).dtype)));
}

// Pickles hold these two forms, so they stay: Class(value), and Unsigned(bits).bitcast(Class) for a
// NaN, whose payload a Python float would not keep.
nb::object reduce_scalar(const Scalar& self, PyObject*) {
  const nb::handle type = class_of(self.dtype());
  if (!std::isnan(self.to_double())) return nb::make_tuple(type, nb::make_tuple(plain_value(self)));
  const DType bits = dtype_named(cat("uint", 8 * size_of(self.dtype()))).value_or(DType::Uint64);
  return nb::make_tuple(nb::module_::import_("operator").attr("methodcaller")("bitcast", type),
                        nb::make_tuple(own(wrap(bitcast(self, bits)))));
}

int is_nonzero(PyObject* self) { return scalar_in(self).to(DType::Bool).bits() != 0; }

template <class Function>
PyType_Slot entry(int id, Function* function) {
  return {id, reinterpret_cast<void*>(function)};
}

}  // namespace

std::vector<PyType_Slot> scalar_slots() {
  static PyMethodDef methods[] = {
      {"to", slot<convert, PyObject*>, METH_O,
       "The value as another type, or as int, float or bool."},
      {"bitcast", slot<reinterpret, PyObject*>, METH_O,
       "The bits as another type of the same width."},
      {kRound, slot<as_plain_value<kRound>, PyObject*>, METH_VARARGS, nullptr},
      {kFloor, slot<as_plain_value<kFloor>, PyObject*>, METH_VARARGS, nullptr},
      {kCeil, slot<as_plain_value<kCeil>, PyObject*>, METH_VARARGS, nullptr},
      {kTrunc, slot<as_plain_value<kTrunc>, PyObject*>, METH_VARARGS, nullptr},
      {"__array__",
       reinterpret_cast<PyCFunction>(
           reinterpret_cast<void (*)()>(slot<as_numpy, PyObject*, PyObject*>)),
       METH_VARARGS | METH_KEYWORDS, nullptr},
      {"__format__", slot<format, PyObject*>, METH_O, nullptr},
      {"__reduce__", slot<reduce_scalar, PyObject*>, METH_NOARGS, nullptr},
      {}};
  static PyGetSetDef attributes[] = {
      {"value", slot<value, void*>, nullptr, "The exact value, as a bool, int or float.", nullptr},
      {}};
  static char doc[] = "The base of the typed scalars: immutable numbers that hold their bits.";
  return {entry(Py_nb_add, binary<BinaryOp::Add>),
          entry(Py_nb_subtract, binary<BinaryOp::Subtract>),
          entry(Py_nb_multiply, binary<BinaryOp::Multiply>),
          entry(Py_nb_true_divide, binary<BinaryOp::Divide>),
          entry(Py_nb_floor_divide, binary<BinaryOp::FloorDivide>),
          entry(Py_nb_remainder, binary<BinaryOp::Modulo>),
          entry(Py_nb_and, binary<BinaryOp::And>),
          entry(Py_nb_or, binary<BinaryOp::Or>),
          entry(Py_nb_xor, binary<BinaryOp::Xor>),
          entry(Py_nb_lshift, binary<BinaryOp::ShiftLeft>),
          entry(Py_nb_rshift, binary<BinaryOp::ShiftRight>),
          entry(Py_nb_power, power),
          entry(Py_nb_divmod, divide_with_remainder),
          entry(Py_nb_negative, unary<negate>),
          entry(Py_nb_absolute, unary<absolute>),
          entry(Py_nb_invert, unary<invert>),
          entry(Py_nb_positive, PyObject_SelfIter),
          entry(Py_nb_bool, is_nonzero),
          entry(Py_nb_int, slot<to_int>),
          entry(Py_nb_float, slot<to_float>),
          entry(Py_tp_richcompare, rich_compare),
          entry(Py_tp_hash, hash),
          entry(Py_tp_repr, slot<representation>),
          entry(Py_tp_str, slot<text>),
          entry(Py_tp_methods, methods),
          entry(Py_tp_getset, attributes),
          entry(Py_tp_doc, doc),
          {}};
}

}  // namespace kernlet::python
