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

Mismatch check_pointer(const Parameter& parameter, const Argument& argument) {
  if (argument.kind() == Kind::Unchecked || argument.kind() == Kind::Null) return Mismatch::None;
  if (argument.kind() != Kind::Array) return Mismatch::Kind;
  const Mismatch found = check_array(parameter, *argument.array());
  return found == Mismatch::None && !argument.array()->contiguous() ? Mismatch::Layout : found;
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

/// The driver's parameter list is not const, though it only reads through it.
void* in_place(const void* bytes) { return const_cast<void*>(bytes); }

/// Fills the slot, or points it at bytes that are right already.
Mismatch bind(const Parameter& parameter, const Argument& argument, void*& slot) {
  if (parameter.kind == Parameter::Kind::Pointer) {
    slot = in_place(&argument.address());
    return check_pointer(parameter, argument);
  }
  if (parameter.element.kind != Element::Kind::Number) return Mismatch::Kind;
  return bind_number(parameter.element.dtype, argument, slot);
}

}  // namespace

BindingPlan::BindingPlan(const Signature& signature) : signature_(signature) {
  for (const Parameter& parameter : signature.parameters) {
    const Element& element = parameter.element;
    quick_.push_back({parameter.kind == Parameter::Kind::Pointer && element.dtype < DType::Record,
                      parameter.is_const, element.dtype,
                      static_cast<std::uint8_t>(element.alignment - 1)});
  }
}

// Whatever this does not pass goes to check_pointer, which has the last word.
inline bool BindingPlan::Quick::passes(const Argument& argument) const {
  if (!applies || argument.kind() != Kind::Array) return false;
  const ArrayView& array = *argument.array();
  return array.dtype() == dtype && array.contiguous() && (is_const || !array.read_only()) &&
         (reinterpret_cast<std::uintptr_t>(array.data()) & alignment_mask) == 0;
}

Binding::Binding(std::string_view kernel, const BindingPlan& plan, Arguments arguments) {
  const std::size_t count = arguments.size();
  if (count != plan.quick_.size()) refuse_count(kernel, plan.signature_, count);
  void** parameters = stack_parameters_;
  Slot* slot = stack_slots_;
  if (count > kOnStack) [[unlikely]] {
    heap_parameters_ = std::make_unique_for_overwrite<void*[]>(count);
    heap_slots_ = std::make_unique_for_overwrite<Slot[]>(count);
    parameters = heap_parameters_.get();
    slot = heap_slots_.get();
  }
  parameters_ = parameters;
  const BindingPlan::Quick* quick = plan.quick_.data();
  for (std::size_t i = 0; i < count; ++i) {
    if (quick[i].passes(arguments[i])) [[likely]] {
      parameters[i] = in_place(&arguments[i].address());
      continue;
    }
    const Parameter& parameter = plan.signature_.parameters[i];
    parameters[i] = slot++;
    const Mismatch mismatch = bind(parameter, arguments[i], parameters[i]);
    if (mismatch != Mismatch::None) [[unlikely]] {
      refuse_argument(position(kernel, i, count), parameter, arguments[i], mismatch);
    }
  }
}

}  // namespace kernlet::detail
