// The call of a sequence. Keywords, static arguments and the traced function are left to Python.
#include "launch/sequence/traces.h"

#include "bindings/bind.h"
#include "bindings/call.h"
#include "bindings/launch_options.h"
#include "bindings/loans.h"
#include "bindings/sequence/tracer.h"
#include "launch/sequence/keys.h"

namespace kernlet::python {
namespace {

constexpr int kDeepest = 16;

/// The arguments, with lists and tuples opened up.
struct Leaves {
  void add(const std::string& name, PyObject* object, int depth) {
    if (!PyTuple_CheckExact(object) && !PyList_CheckExact(object)) {
      objects.push_back(object);
      held.push_back(nb::borrow(object));
      key += '.';
      return;
    }
    if (depth == kDeepest)
      throw ArgumentValueError(name +
                               ": an argument is nested too deeply. Pass a flat list of arrays.");
    key += PyList_CheckExact(object) ? '[' : '(';
    for (Py_ssize_t i = 0; i < Py_SIZE(object); ++i)
      add(name, PySequence_Fast_GET_ITEM(object, i), depth + 1);
    key += ')';
  }

  std::vector<PyObject*> objects;
  /// Another thread may empty a list during the call.
  std::vector<nb::object> held;
  std::string key;
};

class PyTraces {
 public:
  PyTraces(nb::handle name, std::size_t limit) : name_(to_string(name)), traces_(limit) {}

  /// `kind` stands for all of the call that is not among `arguments`. `trace` takes a placeholder
  /// or a refusal for each leaf, and runs the function. What it gives is kept, and is this one's
  /// result.
  nb::object run(const nb::tuple& arguments, std::uint64_t kind, nb::handle stream,
                 nb::handle trace) {
    Leaves leaves;
    leaves.add(name_, arguments.ptr(), 0);
    LaunchConfig config;
    if (!stream.is_none()) config.stream = to_stream(stream);
    return_finished_loans();
    Call call(leaves.objects.data(), leaves.objects.size(), &config);

    std::string& key = leaves.key;
    detail::append_bytes(key, kind);
    bool refused = false;
    for (const Argument& argument : call.arguments()) {
      refused |= argument.kind() == Argument::Kind::Refused;
      detail::append_layout(key, argument);
    }
    std::shared_ptr<detail::Trace> found = refused ? nullptr : traces_.find(key);
    if (!found) found = traces_.add(std::move(key), record(call.arguments(), trace));

    std::vector<PyObject*> owners;
    for (const detail::ClosedOver& array : found->closed_over())
      owners.push_back(static_cast<PyObject*>(array.owner.get()));
    Call closed_over(owners.data(), owners.size(), &config);
    without_gil([&] { found->run(call.arguments(), closed_over.arguments(), config.stream); });
    call.launched();
    closed_over.launched();
    return nb::borrow(static_cast<PyObject*>(found->attachment.get()));
  }

  detail::Traces& traces() { return traces_; }

 private:
  std::shared_ptr<detail::Trace> record(Arguments arguments, nb::handle trace) {
    PyTracer tracer(name_, arguments);
    nb::list placeholders;
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      const Argument& argument = arguments[i];
      if (argument.kind() == Argument::Kind::Refused) {
        const Refusal& refusal = argument.refusal();
        placeholders.append(
            nb::make_tuple(refusal.is_type_error, to_text(refusal.got), to_text(refusal.remedy)));
      } else {
        placeholders.append(tracer.argument(i));
      }
    }
    const nb::object result = trace(placeholders);
    auto recorded = std::make_shared<detail::Trace>(tracer.finish());
    recorded->attachment = share(result);
    return recorded;
  }

  std::string name_;
  detail::Traces traces_;
};

}  // namespace

void bind_sequence(nb::module_& module) {
  bind_placeholder(module);
  nb::class_<PyTraces>(module, "_Traces")
      .def(nb::init<nb::handle, std::size_t>())
      .def("run", &PyTraces::run, nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
      .def("stats",
           [](PyTraces& self) {
             const SequenceStats stats = self.traces().stats();
             return nb::make_tuple(stats.traces, stats.graphs);
           })
      .def("clear", [](PyTraces& self) { self.traces().clear(); });
  module.def("_tracing", [] { return PyTracer::current() != nullptr; });
}

}  // namespace kernlet::python
