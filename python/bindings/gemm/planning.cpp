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

/// Calls `use` with the inputs, outputs and options of such a call, and without the GIL.
template <class Use>
auto with_call(const PyGemm& function, const nb::tuple& inputs, const nb::dict& given,
               const Use& use, bool launches = false) {
  const GemmKeywords keywords(given.ptr());
  const LaunchConfig config{.stream = keywords.options.stream};
  const Call call(tuple_items(inputs).data(), inputs.size(), launches ? &config : nullptr);
  const OutputKeywords given_outputs(function, keywords);
  const std::vector<gemm::Result> results = function.gemm.results(call.arguments());
  std::vector<PyObject*> outs;
  outs.reserve(results.size());
  for (std::size_t i = 0; i < results.size(); ++i)
    outs.push_back(given_outputs.out(i) ? given_outputs.out(i) : Py_None);
  const Call read_outs(outs.data(), outs.size());
  std::vector<gemm::Output> outputs;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Argument& out = read_outs.arguments()[i];
    given_outputs.check_dtype(i, out);
    outputs.push_back(given_outputs.out(i) ? gemm::Output(out)
                                           : given_outputs.dtype(i, results[i].dtype));
  }
  return without_gil(
      [&] { return use(call.arguments(), gemm::Outputs(outputs), keywords.options); });
}

std::string to_arch(nb::handle arch) {
  return arch.is_none() ? "" : to_name(arch, "arch, such as \"sm_90a\"");
}

PyCompiledKernel compile_gemm(const PyGemm& function, const nb::tuple& inputs,
                              const nb::dict& given, nb::handle arch) {
  return {with_call(function, inputs, given, [&, target = to_arch(arch)](const auto&... call) {
    return function.gemm.compile(call..., target);
  })};
}

/// Every kernel that the call launches, for tests that run them in an emulator.
nb::list needed_kernels(const PyGemm& function, const nb::tuple& inputs, const nb::dict& given) {
  const auto list = [&](Arguments arguments, gemm::Outputs outs, const gemm::Options& options) {
    const auto context = detail::LaunchContext::for_compiling(function.name(), arguments, "");
    function.gemm.runner().run(function.gemm.runner().describe(arguments, outs), options, context);
    return context.needed();
  };
  nb::list all;
  for (const auto& kernel : with_call(function, inputs, given, list))
    all.append(PyCompiledKernel{kernel});
  return all;
}

std::vector<std::int64_t> to_rows(const PyGemm& function, nb::handle rows) {
  const auto refuse = [&](nb::handle given) {
    throw ArgumentTypeError(cat(function.name(), ", rows: expected integers, got ",
                                nb::inst_name(given).c_str(),
                                ". Pass the values of M, such as range(1, 8193) or [1, 64]."));
  };
  if (!nb::isinstance<nb::iterable>(rows)) refuse(rows);
  std::vector<std::int64_t> all;
  for (const nb::handle m : rows) {
    if (!PyIndex_Check(m.ptr())) refuse(m);
    // A value beyond 64 bits is clamped, and refused later.
    all.push_back(PyNumber_AsSsize_t(m.ptr(), nullptr));
    if (PyErr_Occurred()) throw nb::python_error();
    if (all.size() > gemm::Gemm::kMostPrecompiledRows) break;
  }
  return all;
}

std::size_t precompile(const PyGemm& function, const nb::tuple& inputs, const nb::dict& given,
                       nb::handle rows, nb::handle arch) {
  const auto build = [&, all = to_rows(function, rows), target = to_arch(arch)](
                         Arguments arguments, gemm::Outputs outs, const gemm::Options& options) {
    return function.gemm.precompile(arguments, outs, all, options, target);
  };
  return with_call(function, inputs, given, build);
}

gemm::Plan plan(const PyGemm& function, const nb::tuple& inputs, const nb::dict& given,
                nb::handle arch) {
  return with_call(function, inputs, given, [&, target = to_arch(arch)](const auto&... call) {
    return function.gemm.plan(call..., target);
  });
}

void bind_plan(nb::module_& module) {
  using gemm::Plan;
  nb::class_<Plan> type(module, "Plan", "What a call of a GEMM would do.");
  type.def_prop_ro("engine", [](const Plan& self) { return to_text(self.engine); })
      .def_prop_ro("tile",
                   [](const Plan& self) { return nb::make_tuple(self.tile[0], self.tile[1]); })
      .def_prop_ro("cluster",
                   [](const Plan& self) {
                     return nb::make_tuple(self.cluster[0], self.cluster[1], self.cluster[2]);
                   })
      .def_prop_ro("scheduler", [](const Plan& self) { return to_text(self.scheduler); })
      .def_ro("k_parts", &Plan::k_parts)
      .def_ro("swapped", &Plan::swapped)
      .def_ro("ping_pong", &Plan::ping_pong)
      .def_prop_ro("copies",
                   [](const Plan& self) {
                     nb::list all;
                     for (const std::string& name : self.copies) all.append(to_text(name));
                     return nb::tuple(all);
                   })
      .def(
          "__eq__", [](const Plan& self, const Plan& other) { return self == other; },
          nb::is_operator())
      .def("__hash__", [](const Plan& self) { return nb::hash(to_text(self.to_string())); })
      .def("__str__", [](const Plan& self) { return to_text(self.to_string()); })
      .def("__repr__", [](const Plan& self) {
        return to_text("<kernlet.gemm.Plan: " + self.to_string() + '>');
      });
  type.attr("__module__") = "kernlet.gemm";
}

nb::list tune(const PyGemm& function, const nb::tuple& inputs, const nb::dict& given) {
  const auto measure = [&](const auto&... call) { return function.gemm.tune(call...); };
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

  /// Plans with the same text here run the same kernel.
  nb::list kernels() const {
    nb::list all;
    for (const detail::GemmPlan& plan : plans) {
      const detail::Tiling whole{.tile = plan.tiling.tile,
                                 .cluster_n = is_cutlass(plan.family) ? plan.tiling.cluster_n : 1,
                                 .cluster_m = is_cutlass(plan.family) ? plan.tiling.cluster_m : 1};
      all.append(to_text(whole.to_string()));
    }
    return all;
  }

  void compile(std::size_t index) const {
    const detail::GemmPlan& plan = plans.at(index);
    without_gil([&] {
      return function.runner().prepare(plan, repacked(problem, plan.repacking),
                                       detail::LaunchContext::for_compiling(gpu));
    });
  }

  /// Leaves only the plans at those places, in that order.
  void keep(const nb::list& places) {
    std::vector<detail::GemmPlan> kept;
    for (const nb::handle place : places) kept.push_back(plans.at(nb::cast<std::size_t>(place)));
    plans = std::move(kept);
  }

  /// `constants` has the bytes of a CostConstants, and the result those of a double for each plan.
  nb::bytes estimate(const nb::bytes& constants) const {
    detail::CostConstants given{};
    if (constants.size() != sizeof given) throw ArgumentValueError("Build kernlet again.");
    std::memcpy(&given, constants.data(), sizeof given);
    const detail::GemmProblem seen = repacked(problem, plans.at(0).repacking);
    const detail::GemmProblem swapped = transposed(seen);
    std::vector<double> clocks;
    clocks.reserve(plans.size());
    for (const detail::GemmPlan& plan : plans)
      clocks.push_back(
          estimate_clocks(plan, plan.tiling.tile.swapped ? swapped : seen, gpu, given));
    return nb::bytes(clocks.data(), clocks.size() * sizeof(double));
  }

  gemm::Gemm function;
  detail::GemmProblem problem;
  detail::GpuInfo gpu;
  std::vector<detail::GemmPlan> plans;
};

PyPlans list_plans(const PyGemm& function, const nb::tuple& inputs, const nb::dict& given,
                   nb::handle arch) {
  const auto list = [&, target = to_arch(arch)](Arguments arguments, gemm::Outputs outs,
                                                const gemm::Options& options) {
    const std::string& name = function.name();
    const detail::GemmProblem problem = function.gemm.runner().describe(arguments, outs);
    const detail::GpuInfo gpu = detail::LaunchContext::for_compiling(name, arguments, target).gpu();
    check_engine(name, problem, options, gpu);
    return PyPlans{function.gemm, problem, gpu, rank_plans(problem, options, gpu)};
  };
  return with_call(function, inputs, given, list);
}

}  // namespace

void bind_gemm_planning(nb::module_& module) {
  module.def("_compile_gemm", compile_gemm, nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  module.def("_precompile_gemm", precompile, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
             nb::arg().none());
  module.def("_needed_kernels", needed_kernels);
  bind_plan(module);
  module.def("_plan_gemm", plan, nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  module.def("_tune_gemm", tune);
  module.def("_list_plans", list_plans, nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  nb::class_<PyPlans>(module, "_Plans")
      .def("names", &PyPlans::names)
      .def("kernels", &PyPlans::kernels)
      .def("keep", &PyPlans::keep)
      .def("compile", &PyPlans::compile)
      .def("estimate", &PyPlans::estimate)
      .def("needs_tuning",
           [](const PyPlans& self, std::size_t index) { return self.plans.at(index).needs_tuning; })
      .def("force", [](const PyPlans& self, std::size_t index) {
        self.function.runner().force(self.problem, self.plans.at(index), self.gpu);
      });
}

}  // namespace kernlet::python
