#include "launch/binding.h"

namespace kernlet::detail {

BindingPlan::BindingPlan(const Signature& signature, Device device, const Arguments* examples)
    : device_(device), signature_(signature) {
  for (const Argument& example : examples ? *examples : Arguments{})
    type_codes_.push_back(example.type_code());
  for (const Parameter& parameter : signature.parameters) {
    const Element& element = parameter.element;
    std::uint64_t mask = traits::kKind | traits::kDType | traits::kStrided |
                         (parameter.is_const ? 0 : traits::kReadOnly) |
                         (element.alignment - 1) << traits::kAddressShift;
    auto wanted = static_cast<std::uint64_t>(element.dtype);
    bool applies = parameter.kind == Parameter::Kind::Pointer && element.dtype < DType::Record;
    if (examples) {
      const std::uint8_t code = type_codes_.at(mask_checks_.size());
      applies = applies && (code & (mask | ~(traits::kDType | traits::kReadOnly))) == wanted;
      mask |= traits::kTypeCode;
      wanted = code;
    }
    mask_checks_.push_back(
        applies ? MaskCheck{static_cast<std::uint32_t>(mask), static_cast<std::uint32_t>(wanted)}
                : MaskCheck{0, 1});
  }
}

void Binding::move_to_heap() {
  heap_parameters_ = std::make_unique_for_overwrite<void*[]>(arguments_.size());
  heap_slots_ = std::make_unique_for_overwrite<Slot[]>(arguments_.size());
  parameters_ = heap_parameters_.get();
  slots_ = heap_slots_.get();
}

void Binding::note_stream(const ArrayView& array) {
  placed_ |= !array.device().is_any();
  if (array.stream_role() == StreamRole::None) return;
  streams_differ_ |= has_stream_ && array.stream() != stream_;
  stream_ = array.stream();
  has_stream_ = true;
}

bool Binding::note_table(const Argument& list, Device device) {
  has_tables_ = true;
  bool is_there = true;
  for_each_array({&list, 1}, [&](std::size_t, const Argument& item) {
    is_there &= item.array()->device() == device || item.array()->device().is_any();
    note_stream(*item.array());
  });
  return is_there;
}

// Whatever the mask check does not pass comes here, where convert() has the last word.
inline bool Binding::bind_generally(const BindingPlan& plan, std::size_t index, Slot* slot) {
  const Argument& argument = arguments_[index];
  if (!plan.type_codes_.empty() && plan.type_codes_[index] != argument.type_code()) return false;
  if (const ArrayView* array = argument.array()) {
    if (array->device() != plan.device_ && !array->device().is_any()) return false;
    note_stream(*array);
  }
  if (is_table(plan.signature_.parameters[index], argument) && !note_table(argument, plan.device_))
    return false;
  parameters_[index] = slot;
  return convert(plan.signature_.parameters[index], argument, parameters_[index]) == Mismatch::None;
}

bool Binding::bind(const BindingPlan& plan) {
  const std::size_t count = arguments_.size();
  if (count != plan.mask_checks_.size()) return false;
  stream_ = nullptr;
  has_stream_ = streams_differ_ = placed_ = has_tables_ = false;

  // In locals, so that they stay in registers.
  const Argument* arguments = arguments_.data();
  const BindingPlan::MaskCheck* checks = plan.mask_checks_.data();
  void** parameters = parameters_;
  Slot* slot = slots_;
  const std::uint64_t device = traits::of(plan.device_) >> traits::kDeviceShift;
  std::uintptr_t noted = Argument::kNoStream - 1;
  for (std::size_t i = 0; i < count; ++i) {
    const std::uint64_t word = arguments[i].traits();
    if ((static_cast<std::uint32_t>(word) & checks[i].mask) == checks[i].wanted &&
        word >> traits::kDeviceShift == device) [[likely]] {
      parameters[i] = in_place(arguments[i].array_address());
      if (arguments[i].stream_tag() == noted) [[likely]] {
        continue;
      }
      noted = arguments[i].stream_tag();
      note_stream(*arguments[i].array());
    } else if (!bind_generally(plan, i, slot++)) {
      return false;
    }
  }
  return true;
}

}  // namespace kernlet::detail
