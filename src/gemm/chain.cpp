#include "kernlet/gemm/chain.h"

#include "base/text.h"
#include "gemm/runner.h"
#include "gemm/traced_call.h"
#include "kernlet/base/error.h"

namespace kernlet::gemm {

Chain::Chain(Gemm first, Gemm second) : first_(std::move(first)), second_(std::move(second)) {
  const auto& results = first_.epilogue().expression().usage.results;
  if (results.size() == 1 && !results[0].shape.is_reduced()) return;
  throw ArgumentValueError(detail::cat("chain: ", first_.epilogue().name(),
                                       " must give one result that is not reduced, to be the A of ",
                                       second_.epilogue().name(),
                                       ". Call the two one after the other."));
}

void Chain::operator()(Arguments first, Arguments second, Arguments outs,
                       const Options& options) const {
  const auto call = [one = first_, two = second_, inputs = first.size(), outputs = outs.size()](
                        Arguments all, const Options& there, detail::LaunchRecorder* recorder) {
    detail::GemmCall head = one.runner().describe(all.first(inputs));
    const auto [shape, dtype] = head.results().front();
    const detail::LaunchContext context(one.epilogue().name(), all, there.stream, recorder);
    std::int64_t bytes = size_of(dtype);
    for (const std::int64_t size : shape) bytes *= size;
    const std::shared_ptr<void> memory = context.workspace(bytes);
    const ArrayView hidden(memory.get(), dtype, shape, context.device());

    std::vector<Argument> rest{hidden};
    rest.insert(rest.end(), all.begin() + std::ptrdiff_t(inputs),
                all.end() - std::ptrdiff_t(outputs));
    head.set_outputs(Arguments(rest).first(1));
    detail::GemmCall tail = two.runner().describe(rest);
    tail.set_outputs(all.last(outputs));
    one.runner().run(head, there, context);
    two.runner().run(tail, there, context);
    context.finish();
  };
  std::vector<Argument> all;
  for (const Arguments some : {first, second, outs})
    all.insert(all.end(), some.begin(), some.end());
  if (detail::CallTracer* tracer = detail::TracingScope::current()) {
    trace_gemm(*tracer, first_.epilogue().name(), all, outs.size(), options, call);
  } else {
    call(all, options, nullptr);
  }
}

}  // namespace kernlet::gemm
