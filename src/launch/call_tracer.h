#pragma once

#include <functional>
#include <string_view>

#include "base/tracing.h"
#include "kernlet/launch/argument.h"
#include "launch/launch_recorder.h"

namespace kernlet::detail {

/// Makes a traced call again: on these arguments, on the configuration's device and stream, and
/// through the recorder if there is one. It gives the positions of the arguments that it may write.
using TracedCall = std::function<WrittenArguments(const LaunchConfig&, Arguments, LaunchRecorder*)>;

/// Takes a thread's launches and GEMMs while a sequence's function runs on it. Each of those entry
/// points asks TracingScope::current() for one.
class CallTracer {
 public:
  CallTracer() = default;
  virtual ~CallTracer() = default;
  CallTracer(const CallTracer&) = delete;
  CallTracer& operator=(const CallTracer&) = delete;

  /// Checks the call now, so that an error comes from the line that is at fault. `name` is for
  /// errors.
  virtual void trace(std::string_view name, const LaunchConfig& config, Arguments arguments,
                     TracedCall call) = 0;
};

}  // namespace kernlet::detail
