#include "sequence/tracer.h"

#include <algorithm>
#include <cstring>

#include "base/text.h"
#include "cuda/allocations.h"
#include "jit/arguments/mismatch.h"
#include "kernlet/base/error.h"
#include "launch/argument_keys.h"
#include "launch/placement.h"

namespace kernlet::detail {
namespace {

using Kind = Argument::Kind;

std::atomic<std::uint64_t> last_id = 0;

void require_few_axes(const std::string& where, const Argument& argument) {
  if (!argument.array() || argument.array()->rank() <= ArrayView::kMaxRank) return;
  throw ArgumentValueError(cat(where, ": a sequence takes arrays of at most ", ArrayView::kMaxRank,
                               " axes, got ", argument.array()->rank(), ". Merge some of them."));
}

void describe(PlaceholderState& state, const Argument& argument, bool is_static) {
  state.is_null = argument.kind() == Kind::Null;
  if (argument.kind() == Kind::Array) state.whole = *argument.array();
  if (is_static && argument.kind() == Kind::Number) state.static_value = argument.number();
}

}  // namespace

Tracer::Tracer(std::string name, Arguments arguments)
    : id_(++last_id), inputs_(arguments.begin(), arguments.end()), recording_{std::move(name)} {
  for (std::size_t i = 0; i < arguments.size(); ++i)
    require_few_axes(position(recording_.name, i, arguments.size()), arguments[i]);
}

Tracer* Tracer::outer(std::string_view name, bool has_stream) {
  auto* tracer = dynamic_cast<Tracer*>(TracingScope::current());
  if (!tracer && TracingScope::current())
    throw ArgumentTypeError(cat(name, ": a sequence cannot be benchmarked. Time its launches."));
  if (tracer && has_stream) {
    throw ArgumentValueError(cat(name, ": a call inside another sequence cannot name a stream. ",
                                 "Give the stream to the outer sequence."));
  }
  return tracer;
}

std::shared_ptr<PlaceholderState> Tracer::new_placeholder(std::size_t input) const {
  auto state = std::make_shared<PlaceholderState>();
  state->got = cat("a placeholder of the sequence ", recording_.name);
  state->remedy =
      "A placeholder can only be passed to a kernel or a GEMM, by the function that was given "
      "it. Do this outside the function, and pass the result in.";
  state->is_placeholder = true;
  state->tracer = id_;
  state->input = input;
  return state;
}

Placeholder Tracer::argument(std::size_t index, bool is_static) const {
  const std::shared_ptr<PlaceholderState> state = new_placeholder(index);
  describe(*state, inputs_[index], is_static);
  return Placeholder(state);
}

Placeholder Tracer::as_placeholder(const Argument& argument, bool is_static) {
  if (const PlaceholderState* state = placeholder_in(argument))
    return Placeholder(state->shared_from_this());
  if (argument.kind() == Kind::Array) return close_over(argument);
  const std::shared_ptr<PlaceholderState> state = new_placeholder(0);
  describe(*state, argument, is_static);
  state->given = &argument;
  return Placeholder(state);
}

std::shared_ptr<void> Tracer::owner_of(const ArrayView& array) {
  return allocation_at(array.data());
}

Placeholder Tracer::close_over(const Argument& argument) {
  const ArrayView& array = *argument.array();
  std::shared_ptr<void> owner = owner_of(array);
  std::string key;
  append_bytes(key, reinterpret_cast<std::uintptr_t>(owner.get()));
  append_bytes(key, reinterpret_cast<std::uintptr_t>(array.data()));
  append_bytes(key, array.read_only());
  append_layout(key, array);
  const auto [entry, is_new] = closed_over_inputs_.try_emplace(std::move(key), inputs_.size());
  if (is_new) {
    inputs_.emplace_back(recording_.closed_over.emplace_back(array, std::move(owner)).view,
                         argument.origin());
  }
  return this->argument(entry->second);
}

Operand Tracer::constant(const Argument& argument) {
  std::span<const std::byte> bytes;
  if (argument.kind() == Kind::Bytes) bytes = argument.bytes();
  if (argument.kind() == Kind::Number)
    bytes = {static_cast<const std::byte*>(argument.number().bytes()), sizeof(void*)};
  if (argument.kind() == Kind::Unchecked)
    bytes = {static_cast<const std::byte*>(argument.stored_pointer()), sizeof(void*)};
  std::vector<std::uintptr_t>& words = recording_.constant_words;
  for (; bytes.size() >= sizeof(void*); bytes = bytes.subspan(sizeof(void*)))
    std::memcpy(&words.emplace_back(), bytes.data(), sizeof(void*));
  if (argument.array()) words.push_back(reinterpret_cast<std::uintptr_t>(argument.array()->data()));
  return Operand(argument);
}

// Each input is looked at once, since there may be as many of them as there are steps.
Device Tracer::device_of_inputs() {
  for (; placed_inputs_ < inputs_.size(); ++placed_inputs_) {
    const Argument& input = inputs_[placed_inputs_];
    const ArrayView* array = input.array() ? input.array() : input.first_array();
    if (!array || array->device().is_any() || array->device() == inputs_device_) continue;
    if (!inputs_device_.is_any()) break;
    inputs_device_ = array->device();
  }
  const Device wanted = recording_.device;
  const bool agree = placed_inputs_ == inputs_.size() &&
                     (wanted.is_any() || inputs_device_.is_any() || wanted == inputs_device_);
  if (agree && !inputs_device_.is_any()) return inputs_device_;
  return launch_device(recording_.name, {.device = wanted}, agree ? Arguments{} : inputs_);
}

Operand Tracer::operand_for(const std::string& where, const Argument& argument) {
  if (const PlaceholderState* state = placeholder_in(argument); state && state->tracer == id_)
    return state->given ? operand_for(where, *state->given) : Operand(*state);
  if (argument.kind() == Kind::Refused) refuse_object(where, argument);
  if (argument.kind() == Kind::Tuple) {
    std::vector<Operand> items;
    for (const Argument& item : argument.items()) items.push_back(operand_for(where, item));
    return Operand(std::move(items));
  }
  if (!argument.array()) return constant(argument);
  require_few_axes(where, argument);
  const Placeholder array = close_over(argument);
  // A TensorMap has its array's address inside it.
  if (argument.kind() == Kind::Bytes) {
    Operand map = constant(argument);
    map.set_array_input(placeholder_in(array)->input);
    return map;
  }
  return operand_for(where, argument.kind() == Kind::Unchecked ? array.unchecked() : array);
}

void Tracer::trace(std::string_view what, const LaunchConfig& config, Arguments arguments,
                   TracedCall call) {
  if (config.stream) {
    throw ArgumentValueError(
        cat(what, ": a launch in the sequence ", recording_.name,
            " cannot name a stream. Leave it out, and give the stream to the sequence."));
  }
  if (!config.device.is_any()) recording_.device = config.device;

  std::vector<Operand> operands;
  operands.reserve(arguments.size());
  for (std::size_t i = 0; i < arguments.size(); ++i)
    operands.push_back(operand_for(position(what, i, arguments.size()), arguments[i]));
  const Device device = device_of_inputs();
  if (!recording_.steps.empty() && device != device_) {
    throw ArgumentValueError(cat(what, ": the sequence ", recording_.name, " runs on ",
                                 device_.to_string(), ", and this launch is for ",
                                 device.to_string(), ". Use a sequence for each device."));
  }
  device_ = device;
  Step step(std::move(call), config, std::move(operands));
  {
    const TracingScope paused(nullptr);
    LaunchRecorder only_checks;
    for (const std::uint32_t position : step.run(inputs_, device, {}, &only_checks))
      step.operands()[position].list_arrays(recording_.written);
  }
  recording_.steps.push_back(std::move(step));
}

Recording Tracer::finish() {
  std::vector<std::uint32_t>& written = recording_.written;
  std::ranges::sort(written);
  written.erase(std::ranges::unique(written).begin(), written.end());
  return std::move(recording_);
}

}  // namespace kernlet::detail
