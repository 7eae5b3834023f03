#include "kernlet/gemm/gemm.h"

#include <algorithm>

#include "base/text.h"
#include "gemm/explain.h"
#include "gemm/precompile.h"
#include "gemm/runner.h"
#include "gemm/tuning.h"
#include "kernlet/base/error.h"
#include "launch/call_tracer.h"

namespace kernlet::gemm {

Engine engine_named(std::string_view name) {
  constexpr std::string_view kNames[] = {"auto",         "cutlass",  "cutlass-sm80",
                                         "cutlass-sm89", "portable", "hopper"};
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

void Gemm::operator()(Arguments inputs, const Argument& out, const Options& options) const {
  detail::CallTracer* tracer = detail::TracingScope::current();
  if (!tracer) [[likely]] {
    runner_->call(inputs, out, options, nullptr);
    return;
  }
  std::vector<Argument> all(inputs.begin(), inputs.end());
  all.push_back(out);
  tracer->trace(epilogue().name(), {.stream = options.stream}, all,
                [runner = runner_, options, written = static_cast<std::uint32_t>(inputs.size())](
                    const LaunchConfig& where, Arguments x, detail::LaunchRecorder* recorder) {
                  Options now = options;
                  now.stream = where.stream;
                  runner->call(x.first(written), x.back(), now, recorder);
                  return detail::WrittenArguments(&written, 1);
                });
}

Result Gemm::result(Arguments inputs) const { return result_of(runner_->describe(inputs)); }

std::shared_ptr<const CompiledKernel> Gemm::compile(Arguments inputs, const Output& out,
                                                    const Options& options,
                                                    const std::string& arch) const {
  const detail::GemmProblem problem = runner_->describe(inputs, out);
  const auto context = detail::LaunchContext::for_compiling(epilogue().name(), inputs, arch);
  runner_->run(problem, options, context);
  return context.needed().back();
}

std::size_t Gemm::precompile(Arguments inputs, const Output& out,
                             std::span<const std::int64_t> rows, const Options& options,
                             const std::string& arch) const {
  detail::GemmProblem example = runner_->describe(inputs);
  assume_output(epilogue(), example, out);
  return precompile_gemm(*runner_, example, rows, options,
                         detail::LaunchContext::for_compiling(epilogue().name(), inputs, arch));
}

Plan Gemm::plan(Arguments inputs, const Output& out, const Options& options,
                const std::string& arch) const {
  const detail::GemmProblem problem = runner_->describe(inputs, out);
  return explain_gemm(*runner_, problem, options,
                      detail::LaunchContext::for_compiling(epilogue().name(), inputs, arch).gpu());
}

std::vector<Trial> Gemm::tune(Arguments inputs, const Output& out, const Options& options) const {
  detail::refuse_while_tracing("Tuning");
  const detail::GemmProblem problem = runner_->describe(inputs, out);
  return detail::tune_gemm(*runner_, problem, options,
                           detail::LaunchContext(epilogue().name(), inputs, options.stream));
}

void matmul(const Argument& a, const Argument& b, const Argument& out, const Options& options) {
  static const auto& plain = *new Gemm;
  plain({a, b}, out, options);
}

}  // namespace kernlet::gemm
