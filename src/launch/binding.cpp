#include "launch/binding.h"

#include <cmath>
#include <cstring>

#include "launch/mismatch.h"

namespace kernlet::detail {
namespace {

using Kind = Argument::Kind;

bool holds_items(const Element& element, const ArrayView& array) {
  if (array.dtype() == element.dtype && element.dtype < DType::Record) return true;
  switch (element.kind) {
    case Element::Kind::Void:
      return true;
    case Element::Kind::Struct:
      return array.dtype() == DType::Record && array.item_size() == element.size;
    case Element::Kind::Vector:
      // cuComplex and cuDoubleComplex are float2 and double2.
      return element.lanes == 2 &&
             ((element.dtype == DType::Float32 && array.dtype() == DType::Complex64) ||
              (element.dtype == DType::Float64 && array.dtype() == DType::Complex128));
    default:
      return false;
  }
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

Mismatch bind_pointer(const Parameter& parameter, const Argument& argument, void* slot) {
  const void* address = nullptr;
  if (argument.kind() == Kind::Array) [[likely]] {
    const ArrayView& array = *argument.pointer().array;
    if (const Mismatch found = check_array(parameter, array); found != Mismatch::None) return found;
    if (!array.contiguous()) return Mismatch::Layout;
    address = array.data();
  } else if (argument.kind() == Kind::Unchecked) {
    address = argument.pointer().address;
  } else if (argument.kind() != Kind::Null) {
    return Mismatch::Kind;
  }
  std::memcpy(slot, static_cast<const void*>(&address), sizeof address);
  return Mismatch::None;
}

Mismatch bind_float(DType dtype, const Scalar& number, void* slot) {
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
Mismatch bind_number(DType dtype, const Argument& argument, void* slot) {
  if (!is_number(dtype)) return Mismatch::Kind;
  if (argument.kind() == Kind::HugeInteger) {
    const Argument::HugeInteger& huge = argument.huge_integer();
    if (is_integral(dtype) || std::isinf(huge.nearest)) return Mismatch::Range;
    const bool wide = dtype == DType::Float64 || dtype == DType::Complex128;
    return bind_float(dtype, wide ? huge.nearest : huge.odd, slot);
  }
  if (argument.kind() != Kind::Number) return Mismatch::Kind;
  const Scalar& number = argument.number();
  if (!is_integral(dtype)) return bind_float(dtype, number, slot);
  if (!is_integral(number.dtype())) return Mismatch::Kind;
  if (!number.fits(dtype)) return Mismatch::Range;
  const std::int64_t value = number.to_int64();
  std::memcpy(slot, &value, sizeof value);
  return Mismatch::None;
}

Mismatch bind(const Parameter& parameter, const Argument& argument, void* slot) {
  if (parameter.kind == Parameter::Kind::Pointer) return bind_pointer(parameter, argument, slot);
  if (parameter.element.kind != Element::Kind::Number) return Mismatch::Kind;
  return bind_number(parameter.element.dtype, argument, slot);
}

}  // namespace

Binding::Binding(std::string_view kernel, const Signature& signature, Arguments arguments)
    : parameters_(stack_parameters_) {
  const std::size_t count = arguments.size();
  if (count != signature.parameters.size()) refuse_count(kernel, signature, count);
  Slot* slots = stack_slots_;
  if (count > kOnStack) [[unlikely]] {
    heap_parameters_ = std::make_unique_for_overwrite<void*[]>(count);
    heap_slots_ = std::make_unique_for_overwrite<Slot[]>(count);
    parameters_ = heap_parameters_.get();
    slots = heap_slots_.get();
  }
  for (std::size_t i = 0; i < count; ++i) {
    const Parameter& parameter = signature.parameters[i];
    parameters_[i] = &slots[i];
    const Mismatch mismatch = bind(parameter, arguments[i], parameters_[i]);
    if (mismatch != Mismatch::None) [[unlikely]] {
      refuse_argument(position(kernel, i, count), parameter, arguments[i], mismatch);
    }
  }
}

}  // namespace kernlet::detail
