#include "launch/sequence/tracer.h"

#include <algorithm>

#include "base/text.h"
#include "cuda/allocations.h"
#include "kernlet/base/error.h"
#include "launch/mismatch.h"
#include "launch/placement.h"
#include "launch/rehearsal.h"
#include "launch/sequence/keys.h"

namespace kernlet::detail {
namespace {

using Kind = Argument::Kind;

std::atomic<std::uint64_t> last_id = 0;

void require_few_axes(const std::string& where, const Argument& argument) {
  if (!argument.array() || argument.array()->rank() <= ArrayView::kMaxRank) return;
  throw ArgumentValueError(cat(where, ": a sequence takes arrays of at most ", ArrayView::kMaxRank,
                               " axes, got ", argument.array()->rank(), ". Merge some of them."));
}

bool is_same(const ArrayView& first, const ArrayView& second) {
  return first.data() == second.data() && first.read_only() == second.read_only() &&
         same_layout(first, second);
}

void describe(PlaceholderState& state, const Argument& argument, bool is_static) {
  state.is_null = argument.kind() == Kind::Null;
  if (argument.kind() == Kind::Array) state.whole = *argument.array();
  if (is_static && argument.kind() == Kind::Number) state.static_value = argument.number();
}

}  // namespace

Tracer::Tracer(std::string name, Arguments arguments)
    : id_(++last_id),
      argument_count_(arguments.size()),
      inputs_(arguments.begin(), arguments.end()),
      recording_{std::move(name)} {
  for (std::size_t i = 0; i < arguments.size(); ++i)
    require_few_axes(position(recording_.name, i, arguments.size()), arguments[i]);
}

std::shared_ptr<PlaceholderState> Tracer::new_placeholder(std::size_t input) const {
  auto state = std::make_shared<PlaceholderState>();
  state->got = cat("a placeholder of the sequence ", recording_.name);
  state->remedy =
      "A placeholder can only be passed to a kernel or a product, by the function that was given "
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
  std::deque<ClosedOver>& all = recording_.closed_over;
  const auto found = std::ranges::find_if(all, [&](const ClosedOver& other) {
    return other.owner == owner && is_same(other.view, array);
  });
  const std::size_t input = argument_count_ + (found - all.begin());
  if (found == all.end())
    inputs_.emplace_back(all.emplace_back(array, std::move(owner)).view, argument.origin());
  return this->argument(input);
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
  if (!argument.array()) return Operand(argument);
  require_few_axes(where, argument);
  const Placeholder array = close_over(argument);
  // A TensorMap has its array's address inside it.
  if (argument.kind() == Kind::Bytes) return Operand(argument);
  return operand_for(where, argument.kind() == Kind::Unchecked ? array.unchecked() : array);
}

void Tracer::record(std::string_view what, const LaunchConfig& config, Arguments arguments,
                    Step::Action action) {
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
  const Device device = launch_device(recording_.name, {.device = recording_.device}, inputs_);
  if (!recording_.steps.empty() && device != device_) {
    throw ArgumentValueError(cat(what, ": the sequence ", recording_.name, " runs on ",
                                 device_.to_string(), ", and this launch is for ",
                                 device.to_string(), ". Use a sequence for each device."));
  }
  device_ = device;
  Step step(std::move(action), config, std::move(operands));
  {
    const TracingScope paused(nullptr);
    const Rehearsal only_checks;
    step.run(inputs_, device, Rehearsal::kStream);
  }
  recording_.steps.push_back(std::move(step));
}

}  // namespace kernlet::detail
