#pragma once

#include <numeric>
#include <vector>

#include "kernlet/gemm/gemm.h"
#include "launch/call_tracer.h"

namespace kernlet::detail {

/// Gives a call to the sequence that is being traced. Each time that it is made again,
/// `call(all, options, recorder)` gets the inputs and then the outputs.
template <class Call>
void trace_gemm(CallTracer& tracer, std::string_view name, Arguments all, std::size_t outputs,
                const gemm::Options& options, Call call) {
  std::vector<std::uint32_t> written(outputs);
  std::iota(written.begin(), written.end(), all.size() - outputs);
  tracer.trace(name, {.stream = options.stream}, all,
               [call = std::move(call), options, written](const LaunchConfig& where, Arguments now,
                                                          LaunchRecorder* recorder) {
                 gemm::Options there = options;
                 there.stream = where.stream;
                 call(now, there, recorder);
                 return WrittenArguments(written);
               });
}

/// Makes the call now, unless a sequence is being traced.
template <class Call>
void call_or_trace(std::string_view name, Arguments all, std::size_t outputs,
                   const gemm::Options& options, Call call) {
  if (CallTracer* tracer = TracingScope::current()) {
    trace_gemm(*tracer, name, all, outputs, options, std::move(call));
  } else {
    call(all, options, nullptr);
  }
}

}  // namespace kernlet::detail
