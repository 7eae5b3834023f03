#include "kernlet/launch/sequence.h"

#include <algorithm>

#include "base/text.h"
#include "jit/arguments/mismatch.h"
#include "kernlet/base/error.h"
#include "launch/argument_keys.h"
#include "sequence/trace_cache.h"

namespace kernlet {

using detail::cat;

struct Sequence::State {
  State(Function body, SequenceOptions given)
      : function(std::move(body)),
        options(std::move(given)),
        traces(options.name,
               static_cast<std::int64_t>(std::min<std::size_t>(options.max_graphs, INT64_MAX))) {}

  bool is_static(std::size_t index) const {
    return std::ranges::count(options.static_arguments, index) > 0;
  }

  std::string key_of(Arguments arguments) const {
    std::string key;
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      if (arguments[i].kind() == Argument::Kind::Refused)
        detail::refuse_object(detail::position(options.name, i, arguments.size()), arguments[i]);
      detail::append_layout(key, arguments[i]);
    }
    for (const std::size_t index : options.static_arguments) {
      if (index >= arguments.size() || arguments[index].kind() != Argument::Kind::Number) {
        throw ArgumentTypeError(
            cat(detail::position(options.name, index, arguments.size()),
                ": expected a number, since it is static, got ",
                index < arguments.size() ? arguments[index].describe() : "nothing",
                ". Pass one, or change static_arguments."));
      }
      detail::append_value(key, arguments[index]);
    }
    return key;
  }

  /// `make` gives the placeholder of each position.
  template <class Make>
  void call(std::size_t count, const Make& make) const {
    std::vector<Placeholder> placeholders;
    placeholders.reserve(count);
    for (std::size_t i = 0; i < count; ++i) placeholders.push_back(make(i));
    function(placeholders);
  }

  detail::Recording record(Arguments arguments) const {
    detail::Tracer tracer(options.name, arguments);
    call(arguments.size(), [&](std::size_t i) { return tracer.argument(i, is_static(i)); });
    return tracer.finish();
  }

  Function function;
  SequenceOptions options;
  detail::TraceCache traces;
};

Sequence::Sequence(Function function, SequenceOptions options)
    : state_(std::make_shared<State>(std::move(function), std::move(options))) {}

void Sequence::launch(Arguments arguments, std::optional<Stream> stream) const {
  State& state = *state_;
  if (detail::Tracer* outer = detail::Tracer::outer(state.options.name, stream.has_value())) {
    state.call(arguments.size(), [&](std::size_t i) {
      return outer->as_placeholder(arguments[i], state.is_static(i));
    });
    return;
  }
  const auto replay = [&](detail::Trace& trace) {
    std::vector<Argument> closed_over;
    for (const detail::ClosedOver& array : trace.closed_over())
      closed_over.emplace_back(array.view);
    trace.run(arguments, closed_over, stream);
    return detail::TraceCache::Outcome::Replayed;
  };
  state.traces.run(state.key_of(arguments), std::cref(replay),
                   [&] { return std::make_shared<detail::Trace>(state.record(arguments)); });
}

SequenceStats Sequence::stats() const { return state_->traces.stats(); }

void Sequence::clear() const { state_->traces.clear(); }

}  // namespace kernlet
