// The base of the package's Autotuned, and the two forms of benchmark.
#include "bindings/arrays/pending_borrows.h"
#include "bindings/bind.h"
#include "bindings/call.h"
#include "bindings/errors.h"
#include "bindings/kernel/launcher.h"
#include "kernlet/tune/benchmark.h"
#include "tune/choice_cache.h"

namespace kernlet::python {
namespace {

struct PyAutotuner {
  std::shared_ptr<detail::ChoiceCache> cache;
  /// The number of the function's named parameters for the kernel, and whether it takes more.
  Py_ssize_t arity;
  bool is_variadic;
};

/// For the core, which calls it without the GIL.
struct LauncherMaker {
  std::optional<Launcher> operator()(std::size_t choice) const {
    const CallbackScope gil;
    const nb::object made = self.attr("_make")(choice, arguments);
    if (made.is_none()) return std::nullopt;
    // A size that configure() refuses drops the choice.
    if (nb::isinstance<nb::str>(made)) throw ArgumentValueError(to_string(made));
    return launcher_in(made.ptr());
  }

  nb::handle self;
  nb::handle arguments;
};

// Arrays get their libraries' current streams, which a launcher that names one then ignores.
const LaunchConfig kNoStream;

PyObject* call_autotuned(PyObject* self, PyObject* given, PyObject* keywords) {
  return guarded([&] {
    if (!nb::inst_ready(self)) throw ArgumentTypeError("Make it with kernlet.autotune.");
    const PyAutotuner& tuner = *nb::inst_ptr<PyAutotuner>(self);
    nb::object arguments = nb::borrow(given);
    const Py_ssize_t extra = PyTuple_GET_SIZE(given) - tuner.arity;
    if (keywords || extra < 0 || (extra > 0 && !tuner.is_variadic))
      arguments =
          nb::handle(self).attr("_bind")(arguments, keywords ? nb::borrow(keywords) : nb::dict());
    release_finished_borrows();
    Call call(PySequence_Fast_ITEMS(arguments.ptr()), PyTuple_GET_SIZE(arguments.ptr()),
              &kNoStream);
    const LauncherMaker make{self, arguments};
    std::shared_ptr<const Launcher> launcher;
    detail::WrittenArguments written;
    launch_then(
        [&] {
          if (detail::CallTracer* tracer = detail::TracingScope::current()) {
            tuner.cache->trace(*tracer, call.arguments(), std::cref(make));
            return;
          }
          launcher = tuner.cache->launcher_for(call.arguments(), std::cref(make));
          launcher->launch_noting_writes(call.arguments(), written);
        },
        [&] { call.launched(written); });
    return Py_NewRef(Py_None);
  });
}

/// `subject` is a Launcher or an autotuned function.
double benchmark_launch(nb::handle subject, const nb::tuple& arguments) {
  const Call call(PySequence_Fast_ITEMS(arguments.ptr()), arguments.size(), &kNoStream);
  if (!nb::isinstance<PyAutotuner>(subject)) {
    const Launcher launcher = launcher_in(subject.ptr());
    return without_gil([&] { return benchmark(launcher, call.arguments()); });
  }
  detail::ChoiceCache& cache = *nb::cast<PyAutotuner&>(subject).cache;
  const LauncherMaker make{subject, arguments};
  return without_gil([&] {
    detail::refuse_while_tracing("A benchmark");
    return benchmark(*cache.launcher_for(call.arguments(), std::cref(make)), call.arguments());
  });
}

}  // namespace

void bind_tuning(nb::module_& module) {
  static const PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void*>(call_autotuned)}, {}};
  nb::class_<PyAutotuner>(module, "_Autotuner", nb::type_slots(slots))
      .def("__init__",
           [](PyAutotuner* self, const nb::str& name, const nb::str& definition,
              const nb::list& choices, Py_ssize_t arity, bool is_variadic) {
             std::vector<std::string> labels;
             for (const nb::handle label : choices) labels.push_back(to_string(label));
             new (self) PyAutotuner{std::make_shared<detail::ChoiceCache>(
                                        to_string(name), to_string(definition), std::move(labels)),
                                    arity, is_variadic};
           })
      .def("_trials", [](const PyAutotuner& self) {
        nb::list all;
        for (const AutotuneTrial& trial : self.cache->latest_trials())
          all.append(nb::make_tuple(trial.choice, trial.microseconds, to_text(trial.dropped)));
        return all;
      });
  module.attr("_MOST_CHOICES") = detail::ChoiceCache::kMostChoices;
  module.def("_benchmark_launch", benchmark_launch);
  module.def("_benchmark_calls",
             [](const nb::callable& calls) { return benchmark([&] { calls(); }); });
}

}  // namespace kernlet::python
