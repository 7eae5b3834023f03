#include "kernlet/tune/autotuner.h"

#include "tune/choice_cache.h"

namespace kernlet {

Autotuner::Autotuner(const std::string& name, std::vector<std::string> choices, Function function)
    : cache_(std::make_shared<detail::ChoiceCache>(name, name, std::move(choices))),
      function_(std::move(function)) {}

void Autotuner::launch(Arguments arguments) const {
  const auto make = [&](std::size_t choice) { return function_(arguments, choice); };
  if (detail::CallTracer* tracer = detail::TracingScope::current()) {
    cache_->trace(*tracer, arguments, std::cref(make));
  } else {
    cache_->launcher_for(arguments, std::cref(make))->launch(arguments);
  }
}

std::vector<AutotuneTrial> Autotuner::trials() const { return cache_->latest_trials(); }

}  // namespace kernlet
