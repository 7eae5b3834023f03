// What can be asked about a GEMM's call without making it.
#include <bit>

#include "bindings/bind.h"
#include "bindings/call.h"
#include "bindings/gemm/keywords.h"
#include "bindings/kernel/kernel.h"
#include "bindings/kernel/source_options.h"
#include "gemm/plan/cost_model.h"
#include "gemm/plan/planner.h"
#include "gemm/runner.h"

namespace kernlet::python {
namespace {

/// Calls `use` with the inputs, output and options of such a call, and without the GIL.
template <class Use>
auto with_call(const gemm::Gemm& function, const nb::tuple& inputs, const nb::dict& given,
               const Use& use, bool launches = false) {
  const GemmKeywords keywords(given.ptr());
  const LaunchConfig config{.stream = keywords.options.stream};
  const Call call(tuple_items(inputs).data(), inputs.size(), launches ? &config : nullptr);
  PyObject* out = keywords.out.ptr();
  const Call read_out(&out, out ? 1 : 0);
  if (out) keywords.check_out_dtype(function, read_out.arguments()[0]);
  const gemm::Output output =
      out ? gemm::Output(read_out.arguments()[0])
          : keywords.out_dtype.value_or(function.result(call.arguments()).dtype);
  return without_gil([&] { return use(call.arguments(), output, keywords.options); });
}

std::string to_arch(nb::handle arch) {
  return arch.is_none() ? "" : to_name(arch, "arch, such as \"sm_90a\"");
}

PyCompiledKernel compile_gemm(const gemm::Gemm& function, const nb::tuple& inputs,
                              const nb::dict& given, nb::handle arch) {
  return {with_call(function, inputs, given, [&, target = to_arch(arch)](const auto&... call) {
    return function.compile(call..., target);
  })};
}

nb::list tune(const gemm::Gemm& function, const nb::tuple& inputs, const nb::dict& given) {
  const auto measure = [&](const auto&... call) { return function.tune(call...); };
  nb::list trials;
  for (const auto& [plan, time] : with_call(function, inputs, given, measure, true))
    trials.append(nb::make_tuple(to_text(plan), time));
  return trials;
}

/// Every valid plan of a call, for tests and for fitting the cost model.
struct PyPlans {
  nb::list names() const {
    nb::list all;
    for (const detail::GemmPlan& plan : plans) all.append(to_text(plan.tiling.to_string()));
    return all;
  }

  /// `constants` has the bytes of a CostConstants, and the result those of a double for each plan.
  nb::bytes estimate(const nb::bytes& constants) const {
    detail::CostConstants given;
    if (constants.size() != sizeof given) throw ArgumentValueError("Build kernlet again.");
    std::memcpy(&given, constants.data(), sizeof given);
    const detail::GemmProblem seen = staged(problem, plans.front().staging);
    const detail::GemmProblem swapped = transposed(seen);
    std::vector<double> clocks;
    clocks.reserve(plans.size());
    for (const detail::GemmPlan& plan : plans) {
      clocks.push_back(
          estimate_clocks(plan.tiling, plan.tiling.tile.swapped ? swapped : seen, gpu, given));
    }
    return nb::bytes(clocks.data(), clocks.size() * sizeof(double));
  }

  gemm::Gemm function;
  detail::GemmProblem problem;
  detail::GpuInfo gpu;
  std::vector<detail::GemmPlan> plans;
};

PyPlans list_plans(const gemm::Gemm& function, const nb::tuple& inputs, const nb::dict& given,
                   nb::handle arch) {
  const auto list = [&, target = to_arch(arch)](Arguments arguments, const gemm::Output& out,
                                                const gemm::Options& options) {
    const std::string& name = function.epilogue().name();
    const detail::GemmProblem problem = function.runner().describe(arguments, out);
    const detail::GpuInfo gpu = detail::LaunchContext::for_compiling(name, arguments, target).gpu();
    check_engine(name, problem, options, gpu);
    return PyPlans{function, problem, gpu, rank_plans(problem, options, gpu)};
  };
  return with_call(function, inputs, given, list);
}

}  // namespace

void bind_gemm_planning(nb::module_& module) {
  module.def("_compile_gemm", compile_gemm, nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  module.def("_tune_gemm", tune);
  module.def("_list_plans", list_plans, nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  nb::class_<PyPlans>(module, "_Plans")
      .def("names", &PyPlans::names)
      .def("estimate", &PyPlans::estimate)
      .def("needs_tuning",
           [](const PyPlans& self, std::size_t index) { return self.plans.at(index).needs_tuning; })
      .def("force", [](const PyPlans& self, std::size_t index) {
        self.function.runner().force(self.problem, self.plans.at(index));
      });
}

}  // namespace kernlet::python
