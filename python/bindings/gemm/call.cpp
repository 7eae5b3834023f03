// The call of a GEMM. Tracing, keyword operands and autograd are left to the package.
#include "bindings/call.h"

#include "base/tracing.h"
#include "bindings/arrays/pending_borrows.h"
#include "bindings/bind.h"
#include "bindings/errors.h"
#include "bindings/gemm/autograd.h"
#include "bindings/gemm/keywords.h"
#include "bindings/gemm/recording.h"
#include "bindings/gemm/results.h"
#include "bindings/gemm/wrappers.h"
#include "gemm/quantize/nvfp4.h"
#include "gemm/runner.h"
#include "kernlet/gemm/chain.h"

namespace kernlet::python {
namespace {

using Objects = std::span<PyObject* const>;
using ObjectList =
    detail::InlineVector<PyObject*, 2 * (detail::kMostMatrices + detail::kMostOperands)>;

/// The base of the callables in kernlet.gemm. A call by position runs no Python if an earlier one
/// had as many arguments, with None in the same places.
struct PyGemmFunction {
  struct Known {
    std::size_t count;
    std::uint32_t nones;
    /// A PyGemm, which is in no cycle.
    nb::object traced;
  };

  std::vector<Known> known;
  bool has_warned = false;
};

/// Calls `launch` with `objects` as arguments, of which the last are the outputs.
template <class Launch>
void run_into(Objects objects, const OutputKeywords& outputs, const gemm::Options& options,
              const Launch& launch) {
  const LaunchConfig config{.stream = options.stream};
  release_finished_borrows();
  Call call(objects.data(), objects.size(), &config);
  const Arguments all = call.arguments();
  const std::size_t inputs = objects.size() - outputs.size();
  // A new array has no history, and a sequence's function has written nothing yet.
  detail::InlineVector<std::uint32_t, detail::kMostOutputs> written;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    outputs.check_dtype(i, all[inputs + i]);
    if (outputs.out(i) && !detail::TracingScope::current()) written.push_back(inputs + i);
  }
  without_gil([&] { launch(all.first(inputs), all.last(outputs.size())); });
  call.launched(written);
}

/// With the dtypes that the keywords ask for, which are checked before any array is made.
std::vector<gemm::Result> checked_results(const PyGemm& function, Arguments inputs,
                                          const OutputKeywords& outputs) {
  detail::GemmCall call = function.gemm.runner().describe(inputs);
  std::vector<gemm::Result> results = call.results();
  detail::InlineVector<gemm::Output, detail::kMostOutputs> dtypes;
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (!outputs.out(i)) results[i].dtype = outputs.dtype(i, results[i].dtype);
    dtypes.push_back(results[i].dtype);
  }
  call.assume_outputs(dtypes);
  return results;
}

nb::tuple check_gemm(const PyGemm& function, const nb::tuple& inputs, const nb::dict& given) {
  const Call call(tuple_items(inputs).data(), inputs.size());
  const OutputKeywords outputs(function, GemmKeywords(given.ptr()));
  return tuple_of(checked_results(function, call.arguments(), outputs),
                  [](const gemm::Result& result) { return to_str(name_of(result.dtype)); });
}

nb::object run_gemm(const PyGemm& function, Objects inputs, const GemmKeywords& keywords) {
  const OutputKeywords outputs(function, keywords);
  const auto launch = [&](Arguments from, Arguments to) {
    function.gemm(from, to, keywords.options);
  };
  ObjectList objects;
  for (PyObject* input : inputs) objects.push_back(input);
  if (outputs.has_all_outs()) {
    for (std::size_t i = 0; i < outputs.size(); ++i) objects.push_back(outputs.out(i));
    run_into(objects, outputs, keywords.options, launch);
    return nb::borrow(keywords.out);
  }
  if (detail::TracingScope::current())
    detail::refuse_while_tracing(function.name() + " without out=", "Pass out=.");
  if (keywords.options.stream) {
    throw ArgumentValueError(
        cat(function.name(), ": stream= needs out=, since a new array would belong to the current ",
            "stream. Pass out, or make that stream the current one."));
  }
  const Call call(inputs.data(), inputs.size());
  const nb::handle like = innermost(inputs[0]);
  const Argument& a = innermost(call.arguments()[0]);
  const std::vector<gemm::Result> results = checked_results(function, call.arguments(), outputs);
  nb::list made;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const auto& [shape, dtype, format] = results[i];
    const nb::object out = outputs.out(i) ? nb::borrow(outputs.out(i))
                           : format       ? new_quantized(like, a, shape, *format)
                                          : new_result(like, a, shape, dtype);
    made.append(out);
    objects.push_back(out.ptr());
  }
  run_into(objects, outputs, keywords.options, launch);
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (!outputs.out(i))
      made[i] = (results[i].format ? finish_quantized : finish_result)(like, made[i]);
  }
  return function.gives_tuple ? nb::tuple(made) : nb::object(made[0]);
}

void warn_of_no_gradient(nb::handle self, const PyGemm& function, bool has_out) {
  if (std::exchange(nb::cast<PyGemmFunction&>(self).has_warned, true)) return;
  const std::string message =
      cat(function.name(), ": an input needs a gradient, but none is recorded ",
          has_out                ? "with out=. Leave out `out`"
          : function.quantizes() ? "where a result is quantised. Return it unquantised"
                                 : "unless A is a torch tensor. Make it one",
          ", or call it under torch.no_grad().");
  if (PyErr_WarnFormat(PyExc_RuntimeWarning, 1, "%U", to_text(message).ptr()) != 0)
    throw nb::python_error();
}

nb::object dispatch(nb::handle self, const nb::object& traced, Objects inputs, PyObject* given,
                    const GemmKeywords& keywords) {
  const PyGemm& function = *nb::inst_ptr<PyGemm>(traced);
  const bool has_out = (keywords.out.is_valid() || keywords.out_dtype.is_valid()) &&
                       OutputKeywords(function, keywords).has_an_out();
  const bool records = needs_gradient(inputs);
  const bool may_record = !has_out && is_tensor(inputs[0]) && !keywords.options.stream &&
                          !detail::TracingScope::current();
  if (records && (has_out || !is_tensor(inputs[0]) || function.quantizes()))
    warn_of_no_gradient(self, function, has_out);
  if (may_record && records && (!given || PyDict_GET_SIZE(given) == 0)) {
    if (nb::object results = repeat_recorded(function, inputs); results.is_valid()) return results;
  }
  if (may_record && (records || is_in_torch_mode(inputs[0]))) {
    static PyObject* const call_torch = interned("_call_torch");
    return self.attr(call_torch)(traced,
                                 tuple_of(inputs, [](PyObject* x) { return nb::handle(x); }),
                                 given ? nb::borrow(given) : nb::dict());
  }
  return run_gemm(function, inputs, keywords);
}

PyObject* call_gemm(PyObject* self, PyObject* arguments, PyObject* given) {
  return guarded([&] {
    const GemmKeywords keywords(given);
    const Objects items = tuple_items(arguments);
    const bool is_plain = !keywords.has_others && items.size() < 32 && nb::inst_ready(self);
    ObjectList present;
    std::uint32_t nones = 0;
    if (is_plain) {
      for (std::size_t i = 0; i < items.size(); ++i) {
        if (items[i] == Py_None) nones |= 1U << i;
        if (items[i] != Py_None) present.push_back(items[i]);
      }
      for (const auto& [count, its_nones, traced] : nb::inst_ptr<PyGemmFunction>(self)->known) {
        // A copy, since another thread may add to the list.
        if (count == items.size() && its_nones == nones)
          return dispatch(self, nb::object(traced), present, given, keywords).release().ptr();
      }
    }
    const nb::object bound = nb::handle(self).attr("_bind")(nb::handle(arguments),
                                                            given ? nb::borrow(given) : nb::dict());
    const nb::object traced = bound[0];
    const nb::tuple inputs(bound[1]);
    if (is_plain && std::ranges::equal(present, tuple_items(inputs)))
      nb::inst_ptr<PyGemmFunction>(self)->known.push_back({items.size(), nones, traced});
    return dispatch(self, traced, tuple_items(inputs), given, keywords).release().ptr();
  });
}

/// With every `out` given, and `first` and `second` as Chain takes them. `last` is the second
/// function.
void run_chain(nb::handle last, const PyGemm& head, const PyGemm& tail, const nb::tuple& first,
               const nb::tuple& second, const nb::dict& given) {
  const GemmKeywords keywords(given.ptr());
  const OutputKeywords outputs(tail, keywords);
  const gemm::Chain chain(head.gemm, tail.gemm);
  ObjectList objects;
  for (const nb::handle inputs : {first, second}) {
    for (PyObject* input : tuple_items(inputs)) objects.push_back(input);
  }
  if (needs_gradient(objects)) warn_of_no_gradient(last, tail, true);
  for (std::size_t i = 0; i < outputs.size(); ++i) objects.push_back(outputs.out(i));
  run_into(objects, outputs, keywords.options,
           [&, count = first.size()](Arguments from, Arguments to) {
             chain(from.first(count), from.subspan(count), to, keywords.options);
           });
}

}  // namespace

void bind_gemm(nb::module_& module) {
  static const PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void*>(call_gemm)}, {}};
  nb::class_<PyGemmFunction>(module, "_GemmFunction", nb::type_slots(slots)).def(nb::init<>());
  // A subclass defines __call__ for torch.compile to read, and Python must not go through that.
  module.def("_call_directly", [](const nb::type_object& type) {
    reinterpret_cast<PyTypeObject*>(type.ptr())->tp_call = call_gemm;
  });
  module.def(
      "_run_gemm",
      [](const PyGemm& function, const nb::tuple& inputs, const nb::dict& given) {
        if (inputs.size() > detail::kMostMatrices + detail::kMostOperands)
          throw ArgumentTypeError("Too many inputs.");
        return run_gemm(function, tuple_items(inputs), GemmKeywords(given.ptr()));
      },
      nb::arg(), nb::arg(), nb::arg("keywords"));
  module.def("_check_gemm", check_gemm);
  module.def("_check_chain", [](const PyGemm& head, const PyGemm& tail) {
    const gemm::Chain chain(head.gemm, tail.gemm);
  });
  module.def("_run_chain", run_chain);
  module.def("_warn_of_no_gradient", warn_of_no_gradient);
  module.def("_records_gradient", [](const nb::tuple& inputs) {
    return is_tensor(inputs[0].ptr()) && needs_gradient(tuple_items(inputs)) &&
           !detail::TracingScope::current();
  });
  module.def("_gradient_signature",
             [](const nb::tuple& inputs) { return gradient_signature(tuple_items(inputs)); });
  module.def("_nvfp4_gemm", [] { return PyGemm{detail::nvfp4_gemm()}; });
}

}  // namespace kernlet::python
