#include "jit/arguments/conversion.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/text.h"

namespace kernlet::detail {
namespace {

using Kind = Argument::Kind;

/// cuComplex and cuDoubleComplex are float2 and double2. Thrust, CuPy, PyTorch and CUTLASS each
/// have a template of their own.
DType complex_twin(const Element& element) {
  const auto has_parts = [&](DType part, std::string_view ending) {
    if (element.kind != Element::Kind::Struct) return element.lanes == 2 && element.dtype == part;
    return element.size == 2 * size_of(part) && element.name.ends_with(ending);
  };
  if (has_parts(DType::Float32, "omplex<float>")) return DType::Complex64;
  return has_parts(DType::Float64, "omplex<double>") ? DType::Complex128 : DType::Other;
}

/// Whether a struct of `size` bytes, all of the dtype `fields`, is this vector or complex type.
bool has_fields_of(const Element& element, DType fields, std::size_t size) {
  const DType part = element.dtype == DType::Complex64       ? DType::Float32
                     : element.dtype == DType::Complex128    ? DType::Float64
                     : element.kind == Element::Kind::Vector ? element.dtype
                                                             : DType::Other;
  return fields != DType::Other && fields == part && size == element.size;
}

Mismatch check_array(const Parameter& parameter, const ArrayView& array) {
  if (!holds_items(parameter.element, array)) return Mismatch::DType;
  if (array.read_only() && !parameter.is_const) return Mismatch::ReadOnly;
  const auto address = reinterpret_cast<std::uintptr_t>(array.data());
  if ((address & (parameter.element.alignment - 1)) != 0 && array.count() > 0) {
    return Mismatch::Alignment;
  }
  return Mismatch::None;
}

Mismatch check_pointer(const Parameter& parameter, const Argument& argument) {
  if (argument.kind() == Kind::Unchecked || argument.kind() == Kind::Null) return Mismatch::None;
  if (argument.kind() != Kind::Array) return Mismatch::Kind;
  const Mismatch found = check_array(parameter, *argument.array());
  return found == Mismatch::None && !argument.array()->contiguous() ? Mismatch::Layout : found;
}

/// The launch makes the table, and writes its address.
Mismatch check_table(const Parameter& entry, const Argument& list, void* slot) {
  std::memset(slot, 0, sizeof(void*));
  for (const Argument& item : list.items()) {
    if (const Mismatch found = check_pointer(entry, item); found != Mismatch::None) return found;
  }
  return Mismatch::None;
}

Mismatch to_float(DType dtype, const Scalar& number, void* slot) {
  if (is_complex(number.dtype()) && !is_complex(dtype)) return Mismatch::Kind;
  const Scalar rounded = number.to(dtype);
  // The other floats overflow to infinity. This one has none, and NaN is not nearest to anything.
  if (dtype == DType::Float8E4M3FN && std::isnan(rounded.to_double()) &&
      !std::isnan(number.to_double())) {
    return Mismatch::Range;
  }
  std::memcpy(slot, rounded.bytes(), 16);
  return Mismatch::None;
}

/// May write 16 bytes, whatever the dtype.
Mismatch to_number(DType dtype, const Argument& argument, void* slot) {
  if (!is_number(dtype)) return Mismatch::Kind;
  if (argument.kind() == Kind::HugeInteger) {
    const Argument::HugeInteger& huge = argument.huge_integer();
    if (is_integral(dtype) || std::isinf(huge.nearest)) return Mismatch::Range;
    const bool wide = dtype == DType::Float64 || dtype == DType::Complex128;
    return to_float(dtype, wide ? huge.nearest : huge.odd, slot);
  }
  if (argument.kind() != Kind::Number) return Mismatch::Kind;
  const Scalar& number = argument.number();
  if (!is_integral(dtype)) return to_float(dtype, number, slot);
  if (!is_integral(number.dtype())) return Mismatch::Kind;
  if (!number.fits(dtype)) return Mismatch::Range;
  const std::int64_t value = number.to_int64();
  std::memcpy(slot, &value, sizeof value);
  return Mismatch::None;
}

// In the layout of device/kernlet/view.cuh.
Mismatch to_view(const Parameter& parameter, const Argument& argument, void* slot) {
  if (argument.kind() != Kind::Array) return Mismatch::Kind;
  const ArrayView& array = *argument.array();
  if (array.item_size() != parameter.element.size || !holds_items(parameter.element, array))
    return Mismatch::DType;
  if (array.rank() != parameter.rank) return Mismatch::Rank;
  if (const Mismatch found = check_array(parameter, array); found != Mismatch::None) return found;
  std::int64_t words[sizeof(Slot) / 8] = {reinterpret_cast<std::intptr_t>(array.data())};
  for (int axis = 0; axis < parameter.rank; ++axis) {
    const std::int64_t size = array.shape()[axis];
    const std::int64_t stride = array.byte_strides()[axis];
    if (stride % array.item_size() != 0 && size > 1 && array.count() > 0) return Mismatch::Layout;
    words[1 + axis] = size;
    words[1 + parameter.rank + axis] = stride / array.item_size();
  }
  std::memcpy(slot, words, sizeof words);
  return Mismatch::None;
}

Mismatch to_vector(const Element& element, const Argument& argument, void* slot) {
  if (argument.kind() != Kind::Tuple || argument.items().size() != element.lanes)
    return Mismatch::Kind;
  auto* lane = static_cast<std::byte*>(slot);
  for (const Argument& item : argument.items()) {
    if (const Mismatch found = to_number(element.dtype, item, lane); found != Mismatch::None)
      return found;
    lane += size_of(element.dtype);
  }
  return Mismatch::None;
}

Mismatch to_bytes(const Parameter& parameter, const Argument& argument, void*& bound) {
  if (argument.kind() != Kind::Bytes || argument.bytes().size() != parameter.size)
    return Mismatch::Kind;
  bound = in_place(argument.bytes().data());
  return Mismatch::None;
}

// With no type to convert to, the argument must bring its own.
Mismatch to_sized(const Parameter& parameter, const Argument& argument, void*& bound) {
  if (argument.kind() == Kind::Bytes) return to_bytes(parameter, argument, bound);
  if (argument.kind() == Kind::Number) {
    bound = in_place(argument.number().bytes());
    const bool fits =
        !argument.is_literal() && size_of(argument.number().dtype()) == parameter.size;
    return fits ? Mismatch::None : Mismatch::Kind;
  }
  if (parameter.size != sizeof(void*)) return Mismatch::Kind;
  static const Parameter any_pointer{.kind = Parameter::Kind::Pointer,
                                     .element = {.kind = Element::Kind::Void, .name = {}},
                                     .type = {}};
  bound = in_place(argument.stored_pointer());
  return check_pointer(any_pointer, argument);
}

Mismatch mismatch_of(const Parameter& parameter, const Argument& argument) {
  Slot slot;
  void* bound = &slot;
  return convert(parameter, argument, bound);
}

}  // namespace

bool holds_items(const Element& element, const ArrayView& array) {
  if (element.kind == Element::Kind::Void) return true;
  if (array.dtype() == DType::Other) return false;
  if (array.dtype() == DType::Record) {
    return element.kind == Element::Kind::Struct
               ? array.item_size() == element.size
               : has_fields_of(element, array.field_dtype(), array.item_size());
  }
  return array.dtype() == element.dtype || array.dtype() == complex_twin(element);
}

Mismatch convert(const Parameter& parameter, const Argument& argument, void*& bound) {
  switch (parameter.kind) {
    case Parameter::Kind::Pointer:
      if (is_table(parameter, argument))
        return check_table(*parameter.table_entry, argument, bound);
      bound = in_place(argument.stored_pointer());
      return check_pointer(parameter, argument);
    case Parameter::Kind::View:
      return to_view(parameter, argument, bound);
    case Parameter::Kind::Sized:
      return to_sized(parameter, argument, bound);
    case Parameter::Kind::Value:
      break;
  }
  const Element& element = parameter.element;
  if (argument.kind() == Kind::Bytes &&
      has_fields_of(element, argument.field_dtype(), argument.bytes().size()))
    return to_bytes(parameter, argument, bound);
  if (element.kind == Element::Kind::Number) return to_number(element.dtype, argument, bound);
  if (argument.kind() == Kind::Number && is_complex(argument.number().dtype()) &&
      complex_twin(element) != DType::Other)
    return to_number(complex_twin(element), argument, bound);
  if (element.kind == Element::Kind::Vector) return to_vector(element, argument, bound);
  return to_bytes(parameter, argument, bound);
}

bool takes_types(const Signature& signature, Arguments arguments) {
  return std::ranges::equal(signature.parameters, arguments,
                            [](const Parameter& parameter, const Argument& argument) {
                              const Mismatch mismatch = mismatch_of(parameter, argument);
                              return mismatch != Mismatch::Kind && mismatch != Mismatch::DType;
                            });
}

void require_fit(std::string_view kernel, const Signature& signature, Arguments arguments) {
  const std::size_t count = arguments.size();
  if (count != signature.parameters.size()) refuse_count(kernel, signature, count);
  for (std::size_t i = 0; i < count; ++i) {
    const Parameter& parameter = signature.parameters[i];
    const Mismatch mismatch = mismatch_of(parameter, arguments[i]);
    if (mismatch == Mismatch::None) continue;
    const std::string where = position(kernel, i, count);
    for (std::size_t index = 0; const Argument& item : is_table(parameter, arguments[i])
                                                           ? arguments[i].items()
                                                           : Arguments{}) {
      if (check_pointer(*parameter.table_entry, item) == mismatch)
        refuse_argument(cat(where, ", item [", index, ']'), *parameter.table_entry, item, mismatch);
      ++index;
    }
    refuse_argument(where, parameter, arguments[i], mismatch);
  }
}

}  // namespace kernlet::detail
