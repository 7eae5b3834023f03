#include "sequence/step.h"

namespace kernlet::detail {

ArrayView rebased(const ArrayView& traced, const ArrayView& array, std::int64_t byte_offset) {
  ArrayView view;
  view.assign(static_cast<char*>(array.data()) + byte_offset, traced.dtype(), traced.item_size(),
              traced.device(), traced.rank(), traced.shape().data(), traced.byte_strides().data(),
              1);
  view.set_field_dtype(traced.field_dtype());
  view.set_read_only(array.read_only());
  view.set_stream(array.stream(), array.stream_role());
  return view;
}

Operand::Operand(const Argument& constant) : constant_(constant) {
  is_tuple_ = constant.kind() == Argument::Kind::Tuple;
  for (const Argument& item : is_tuple_ ? constant.items() : Arguments{}) items_.emplace_back(item);
  if (constant.kind() != Argument::Kind::Bytes) return;
  bytes_.assign(constant.bytes().begin(), constant.bytes().end());
  constant_ = Argument::bytes(bytes_, constant.origin(), constant.field_dtype());
}

Argument Operand::resolve(Arguments inputs) {
  if (is_tuple_) {
    resolved_items_.clear();
    for (Operand& item : items_) resolved_items_.push_back(item.resolve(inputs));
    return Argument::tuple(resolved_items_);
  }
  if (!placeholder_) return constant_;
  const PlaceholderState& placeholder = *placeholder_;
  const Argument& input = inputs[placeholder.input];
  if (!placeholder.whole) return input;
  const ArrayView* array = input.array();
  if (const std::optional<ArrayView>& part = placeholder.part) {
    const auto offset =
        static_cast<char*>(part->data()) - static_cast<char*>(placeholder.whole->data());
    if (!view_) view_ = std::make_unique<ArrayView>();
    *view_ = rebased(*part, *array, offset);
    array = view_.get();
  }
  return placeholder.unchecked ? Argument(Pointer(*array), input.origin())
                               : Argument(*array, input.origin());
}

void Operand::list_arrays(std::vector<std::uint32_t>& inputs) const {
  if (const std::optional<std::size_t> input = placeholder_ ? placeholder_->input : array_input_)
    inputs.push_back(static_cast<std::uint32_t>(*input));
  for (const Operand& item : items_) item.list_arrays(inputs);
}

void Operand::list_inputs(std::vector<std::size_t>& inputs) const {
  if (placeholder_) inputs.push_back(placeholder_->input);
  for (const Operand& item : items_) item.list_inputs(inputs);
}

Step::Step(TracedCall call, const LaunchConfig& config, std::vector<Operand> operands)
    : call_(std::move(call)),
      config_(config),
      operands_(std::move(operands)),
      arguments_(operands_.size()) {
  for (const Operand& operand : operands_) operand.list_inputs(inputs_);
}

WrittenArguments Step::run(Arguments inputs, Device device, std::optional<Stream> stream,
                           LaunchRecorder* recorder) {
  for (std::size_t i = 0; i < operands_.size(); ++i) arguments_[i] = operands_[i].resolve(inputs);
  config_.device = device;
  config_.stream = stream;
  return call_(config_, arguments_, recorder);
}

}  // namespace kernlet::detail
