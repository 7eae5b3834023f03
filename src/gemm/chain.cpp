#include "kernlet/gemm/chain.h"

#include "base/text.h"
#include "gemm/runner.h"
#include "gemm/traced_call.h"
#include "kernlet/base/error.h"
#include "kernlet/gemm/grouped.h"

namespace kernlet::gemm {
namespace {

std::int64_t padded_bytes(const std::vector<std::int64_t>& shape, DType dtype) {
  const std::int64_t items =
      std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies{});
  return cdiv(items * size_of(dtype), 256) * 256;
}

}  // namespace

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
    const auto [shape, dtype, format] = head.results().front();
    const detail::LaunchContext context(one.epilogue().name(), all, there.stream, recorder);
    const auto of_scales =
        format ? Encoding(*format).scales_shape(shape) : std::vector<std::int64_t>{0};
    const std::int64_t bytes = padded_bytes(shape, dtype);
    const std::shared_ptr<void> memory =
        context.workspace(bytes + padded_bytes(of_scales, DType::Float32));
    const ArrayView values(memory.get(), dtype, shape, context.device());
    const ArrayView scales(static_cast<char*>(memory.get()) + bytes, DType::Float32, of_scales,
                           context.device());
    const Quantized quantized(format.value_or(Format{}), values, scales);
    const Argument hidden = format ? Argument(quantized) : Argument(values);
    // The result's rows are in the same groups as the first's A.
    const bool is_grouped = detail::is_grouped(all[0]);
    const Grouped grouped(hidden, is_grouped ? all[0].items()[2] : nullptr);

    std::vector<Argument> rest{is_grouped ? Argument(grouped) : hidden};
    rest.insert(rest.end(), all.begin() + std::ptrdiff_t(inputs),
                all.end() - std::ptrdiff_t(outputs));
    head.set_outputs({&hidden, 1});
    detail::GemmCall tail = two.runner().describe(rest);
    tail.set_outputs(all.last(outputs));
    one.runner().run(head, there, context);
    two.runner().run(tail, there, context);
    context.finish();
  };
  std::vector<Argument> all;
  for (const Arguments some : {first, second, outs})
    all.insert(all.end(), some.begin(), some.end());
  detail::call_or_trace(first_.epilogue().name(), all, outs.size(), options, call);
}

}  // namespace kernlet::gemm
