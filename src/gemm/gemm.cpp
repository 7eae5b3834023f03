#include "kernlet/gemm/gemm.h"

#include <algorithm>

#include "base/text.h"
#include "gemm/explain.h"
#include "gemm/precompile.h"
#include "gemm/runner.h"
#include "gemm/traced_call.h"
#include "gemm/tuning.h"
#include "kernlet/base/error.h"

namespace kernlet::gemm {

Engine engine_named(std::string_view name) {
  constexpr std::string_view kNames[] = {"auto",     "cutlass", "cutlass-sm80", "cutlass-sm89",
                                         "portable", "hopper",  "ampere"};
  const auto* found = std::ranges::find(kNames, name);
  if (found != std::end(kNames)) return static_cast<Engine>(found - kNames);
  throw ArgumentValueError(detail::cat("There is no engine '", name, "'. Choose from ",
                                       detail::join(kNames, ", "), '.'));
}

Gemm::Gemm(Epilogue epilogue)
    : runner_(std::make_shared<detail::GemmRunner>(std::move(epilogue))) {}

Gemm Gemm::with_runner(std::shared_ptr<detail::GemmRunner> runner) {
  Gemm result;
  result.runner_ = std::move(runner);
  return result;
}

const Epilogue& Gemm::epilogue() const { return runner_->epilogue(); }

void Gemm::operator()(Arguments inputs, Arguments outs, const Options& options) const {
  Argument joined[detail::kMostMatrices + detail::kMostOperands + detail::kMostOutputs];
  // No epilogue takes that many, so this says what is wrong.
  if (inputs.size() + outs.size() > std::size(joined)) runner_->describe(inputs).set_outputs(outs);
  const Arguments all(joined, std::ranges::copy(outs, std::ranges::copy(inputs, joined).out).out);
  detail::CallTracer* tracer = detail::TracingScope::current();
  if (!tracer) [[likely]] {
    runner_->call(all, outs.size(), options, nullptr);
    return;
  }
  trace_gemm(*tracer, epilogue().name(), all, outs.size(), options,
             [runner = runner_, count = outs.size()](Arguments now, const Options& there,
                                                     detail::LaunchRecorder* recorder) {
               runner->call(now, count, there, recorder);
             });
}

std::vector<Result> Gemm::results(Arguments inputs) const {
  return runner_->describe(inputs).results();
}

std::shared_ptr<const CompiledKernel> Gemm::compile(Arguments inputs, Outputs outs,
                                                    const Options& options,
                                                    const std::string& arch) const {
  const detail::GemmProblem problem = runner_->describe(inputs, outs);
  const auto context = detail::LaunchContext::for_compiling(epilogue().name(), inputs, arch);
  runner_->run(problem, options, context);
  return context.needed().back();
}

std::size_t Gemm::precompile(Arguments inputs, Outputs outs, std::span<const std::int64_t> rows,
                             const Options& options, const std::string& arch) const {
  detail::GemmCall example = runner_->describe(inputs);
  example.assume_outputs(outs);
  return precompile_gemm(*runner_, example.first_batch(), rows, options,
                         detail::LaunchContext::for_compiling(epilogue().name(), inputs, arch));
}

Plan Gemm::plan(Arguments inputs, Outputs outs, const Options& options,
                const std::string& arch) const {
  const detail::GemmProblem problem = runner_->describe(inputs, outs);
  return explain_gemm(*runner_, problem, options,
                      detail::LaunchContext::for_compiling(epilogue().name(), inputs, arch).gpu());
}

std::vector<Trial> Gemm::tune(Arguments inputs, Outputs outs, const Options& options) const {
  detail::refuse_while_tracing("Tuning");
  const detail::GemmProblem problem = runner_->describe(inputs, outs);
  return detail::tune_gemm(*runner_, problem, options,
                           detail::LaunchContext(epilogue().name(), inputs, options.stream));
}

void matmul(const Argument& a, const Argument& b, const Argument& out, const Options& options) {
  static const auto& plain = *new Gemm;
  plain({a, b}, out, options);
}

}  // namespace kernlet::gemm
