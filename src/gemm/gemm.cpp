#include "kernlet/gemm/gemm.h"

#include <algorithm>

#include "base/text.h"
#include "gemm/engines.h"
#include "gemm/recording.h"
#include "kernlet/base/error.h"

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
    : engines_(std::make_shared<detail::GemmEngines>(std::move(epilogue))) {}

const Epilogue& Gemm::epilogue() const { return engines_->epilogue; }

void Gemm::operator()(Arguments inputs, const Argument& out, const Options& options) const {
  if (detail::Tracer* tracer = detail::TracingScope::current()) [[unlikely]] {
    std::vector<Argument> all(inputs.begin(), inputs.end());
    all.push_back(out);
    detail::record_call(*tracer, epilogue().name(), all,
                        {static_cast<std::uint32_t>(inputs.size())}, options,
                        [self = *this](Arguments x, const Options& now) {
                          self(x.first(x.size() - 1), x.back(), now);
                        });
    return;
  }
  detail::Problem problem = detail::check_inputs(epilogue(), inputs);
  detail::check_output(epilogue(), problem, out);
  Argument all[3 + Epilogue::kMostOperands];
  *std::ranges::copy(inputs, all).out = out;
  const detail::OpenSite open(epilogue().name(), {all, inputs.size() + 1}, options.stream);
  engines_->run(problem, options, open.site());
  open.finish();
}

Result Gemm::result(Arguments inputs) const {
  return result_of(detail::check_inputs(epilogue(), inputs));
}

std::shared_ptr<const CompiledKernel> Gemm::compile(Arguments inputs, const Output& out,
                                                    const Options& options,
                                                    const std::string& arch) const {
  detail::Problem problem = detail::check_inputs(epilogue(), inputs);
  detail::assume_output(epilogue(), problem, out);
  return engines_->run(problem, options,
                       detail::Site::for_compiling(epilogue().name(), inputs, arch));
}

std::vector<Trial> Gemm::tune(Arguments inputs, const Output& out, const Options& options) const {
  detail::refuse_while_tracing("Tuning");
  detail::Problem problem = detail::check_inputs(epilogue(), inputs);
  detail::assume_output(epilogue(), problem, out);
  const detail::OpenSite open(epilogue().name(), inputs, options.stream);
  return engines_->tune(problem, options, open.site());
}

void matmul(const Argument& a, const Argument& b, const Argument& out, const Options& options) {
  static const auto& plain = *new Gemm;
  plain({a, b}, out, options);
}

}  // namespace kernlet::gemm
