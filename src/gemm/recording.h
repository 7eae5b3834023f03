#pragma once

#include "kernlet/gemm/gemm.h"
#include "launch/sequence/tracer.h"

namespace kernlet::detail {

/// Makes a call a step of the sequence that is being traced. `call` takes `arguments` and `options`
/// as they are for each replay.
template <class Call>
void record_call(Tracer& tracer, std::string_view name, Arguments arguments,
                 const gemm::Options& options, Call call) {
  tracer.record(name, {.stream = options.stream}, arguments,
                [options, call = std::move(call)](const LaunchConfig& where, Arguments resolved) {
                  gemm::Options now = options;
                  now.stream = where.stream;
                  call(resolved, now);
                });
}

}  // namespace kernlet::detail
