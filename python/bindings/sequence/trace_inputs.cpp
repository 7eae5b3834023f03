#include "bindings/sequence/trace_inputs.h"

#include "launch/argument_keys.h"

namespace kernlet::python {
namespace {

std::vector<PyObject*> objects_in(nb::handle tuple) {
  PyObject** items = PySequence_Fast_ITEMS(tuple.ptr());
  return {items, items + nb::len(tuple)};
}

std::string places_of(const std::vector<PyObject*>& arrays) {
  std::string places;
  if (arrays.empty()) return places;
  const Call call(arrays.data(), arrays.size());
  for (const Argument& argument : call.arguments()) {
    detail::append_layout(places, argument);
    detail::append_value(places, argument);
  }
  return places;
}

/// All of the state but its arrays' addresses.
std::string key_of(const ObjectState& state, Arguments arguments) {
  std::string key = state.key();
  for (const Argument& argument : arguments) {
    if (argument.array()) detail::append_layout(key, *argument.array());
    if (!argument.array() || argument.kind() == Argument::Kind::Bytes)
      detail::append_value(key, argument);
  }
  return key;
}

}  // namespace

TraceInputs::TraceInputs(detail::Recording& recording, std::size_t argument_count,
                         const nb::tuple& roots, nb::handle traced,
                         const std::vector<nb::object>& types) {
  nb::list kept;
  const auto keep = [&](const nb::object& object) {
    kept.append(object);
    return nb::handle(object);
  };
  for (const nb::object& type : types) keep(type);
  keep(traced.attr("kind"));
  result_ = keep(traced.attr("result"));
  rules_ = keep(traced.attr("rules"));
  more_roots_ = keep(traced.attr("more_roots"));
  recording.follows_objects = follows_objects_ = nb::len(rules_) > 0;

  const ObjectState state = read_state(roots);
  const Call followed(state.arguments().data(), state.arguments().size());
  state_ = key_of(state, followed.arguments());
  // An object that refers back to the root must not be kept, or the root would never be dropped.
  for (PyObject* object : state.identified()) {
    if (PyType_SUPPORTS_WEAKREFS(Py_TYPE(object))) {
      weak_references_.push_back(keep(nb::weakref(object)));
    } else {
      keep(nb::borrow(object));
    }
  }
  const std::vector<PyObject*> others = objects_in(traced.attr("captured"));
  followed_ = std::make_unique<detail::FollowedArrays>(
      recording, followed.arguments(), Call(others.data(), others.size()).arguments());

  for (const detail::ClosedOver& array : recording.closed_over) {
    if (array.owner) closed_over_.push_back(static_cast<PyObject*>(array.owner.get()));
  }
  for (PyObject* tensor : objects_in(traced.attr("viewed"))) {
    const Call read(&tensor, 1);
    const ArrayView* array = read.arguments()[0].array();
    if (!array || !followed_->holder_of(*array)) viewed_.push_back(keep(nb::borrow(tensor)).ptr());
  }
  viewed_places_ = places_of(viewed_);
  sort_written(recording.written, argument_count);
  kept_ = share(kept);
}

void TraceInputs::sort_written(detail::WrittenArguments written, std::size_t argument_count) {
  std::vector<std::uint32_t> own_positions;
  for (std::uint32_t count = 0; const auto& source : followed_->sources())
    own_positions.push_back(source ? 0 : count++);
  for (const std::uint32_t input : written) {
    if (input < argument_count) {
      written_arguments_.push_back(input);
    } else if (const auto& source = followed_->sources()[input - argument_count]) {
      written_followed_.push_back(static_cast<std::uint32_t>(source->followed));
    } else {
      written_closed_over_.push_back(own_positions[input - argument_count]);
    }
  }
}

ObjectState TraceInputs::read_state(const nb::tuple& roots) const {
  return {follows_objects_ ? roots : nb::tuple(), nb::borrow<nb::tuple>(more_roots_), rules_};
}

TraceInputs::Outcome TraceInputs::replay(detail::Trace& trace, const nb::tuple& roots, Call& call,
                                         const LaunchConfig& config) const {
  const auto is_dead = [](nb::handle reference) { return reference().is_none(); };
  if (std::ranges::any_of(weak_references_, is_dead)) return Outcome::Outdated;
  const ObjectState state = read_state(roots);
  if (!state_.starts_with(state.key())) return Outcome::OtherState;
  Call followed(state.arguments().data(), state.arguments().size(), &config);
  if (key_of(state, followed.arguments()) != state_ || !followed_->fits(followed.arguments()))
    return Outcome::OtherState;
  if (places_of(viewed_) != viewed_places_) return Outcome::Outdated;

  Call closed_over(closed_over_.data(), closed_over_.size(), &config);
  std::vector<ArrayView> views;
  std::vector<Argument> inputs;
  views.reserve(trace.closed_over().size() - closed_over_.size());
  inputs.reserve(trace.closed_over().size());
  for (const auto& source : followed_->sources()) {
    if (!source) {
      inputs.push_back(closed_over.arguments()[inputs.size() - views.size()]);
      continue;
    }
    const Argument& holder = followed.arguments()[source->followed];
    views.push_back(detail::rebased(trace.closed_over()[inputs.size()].view, *holder.array(),
                                    source->byte_offset));
    inputs.emplace_back(views.back(), holder.origin());
  }
  if (!trace.fits(inputs)) return Outcome::Outdated;
  launch_then([&] { trace.run(call.arguments(), inputs, config.stream); },
              [&] {
                call.launched(written_arguments_);
                closed_over.launched(written_closed_over_);
                followed.launched(written_followed_);
              });
  return Outcome::Replayed;
}

}  // namespace kernlet::python
