#pragma once

#include "kernlet/gemm/gemm.h"
#include "launch/sequence/tracer.h"

namespace kernlet::detail {

/// Makes a call a step of the sequence that is being traced. `call` takes `arguments` and `options`
/// as they are for each replay, and writes those at the positions in `outputs`.
template <class Call>
void record_call(Tracer& tracer, std::string_view name, Arguments arguments,
                 std::vector<std::uint32_t> outputs, const gemm::Options& options, Call call) {
  tracer.record(name, {.stream = options.stream}, arguments,
                [options, outputs = std::move(outputs), call = std::move(call)](
                    const LaunchConfig& where, Arguments resolved, WrittenArguments& written) {
                  written = outputs;
                  gemm::Options now = options;
                  now.stream = where.stream;
                  call(resolved, now);
                });
}

}  // namespace kernlet::detail
