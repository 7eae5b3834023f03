#include "kernlet/tune/benchmark.h"

#include "tune/array_copies.h"
#include "tune/ranking.h"

namespace kernlet {
namespace detail {
namespace {

double median_time(std::string_view name, const LaunchConfig& config, Arguments arguments,
                   const TracedCall& call, const Launcher* launcher) {
  LaunchRecorder only_checks;
  const WrittenArguments written = call(config, arguments, &only_checks);
  const LaunchContext context(name, arguments, config.stream, nullptr, config.device);
  ArrayCopies copies(name, context, arguments, written);
  std::optional<SavedVariables> variables;
  if (launcher) variables.emplace(*launcher, arguments, context.device());
  const std::vector<Timing> timings = rank_by_time(name, 1, [&](std::size_t) {
    if (variables) variables->restore();
    return copies.time(call, config);
  });
  context.finish();
  return timings.front().microseconds;
}

class TimingTracer final : public CallTracer {
 public:
  void trace(std::string_view name, const LaunchConfig& config, Arguments arguments,
             TracedCall call) override {
    const TracingScope paused(nullptr);
    microseconds += median_time(name, config, arguments, call, nullptr);
  }

  double microseconds = 0;
};

}  // namespace
}  // namespace detail

double benchmark(const Launcher& launcher, Arguments arguments) {
  detail::refuse_while_tracing("A benchmark");
  return detail::median_time(launcher.kernel().name(), launcher.config(), arguments,
                             detail::plain_call(launcher), &launcher);
}

double benchmark(const std::function<void()>& calls) {
  detail::refuse_while_tracing("A benchmark");
  detail::TimingTracer tracer;
  const detail::TracingScope scope(&tracer);
  calls();
  return tracer.microseconds;
}

}  // namespace kernlet
