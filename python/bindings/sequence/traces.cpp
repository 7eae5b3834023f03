// The call of a sequence. Keywords, static arguments and the traced function are left to Python.
#include "launch/sequence/traces.h"

#include "bindings/bind.h"
#include "bindings/call.h"
#include "bindings/launch_options.h"
#include "bindings/loans.h"
#include "bindings/sequence/leaves.h"
#include "bindings/sequence/trace_inputs.h"
#include "bindings/sequence/tracer.h"
#include "launch/sequence/keys.h"

namespace kernlet::python {
namespace {

const TraceInputs& inputs_of(const detail::Trace& trace) {
  return *static_cast<const TraceInputs*>(trace.attachment.get());
}

/// A placeholder has the manners of its array's library.
void append_library(std::string& key, const Argument& argument) {
  if (argument.kind() != Argument::Kind::Array) return;
  const std::string_view label = argument.origin();
  key.append(label.substr(0, label.find('.'))) += '.';
}

class PyTraces {
 public:
  PyTraces(nb::handle name, std::size_t limit) : name_(to_string(name)), traces_(limit) {}
  ~PyTraces() { clear(); }
  PyTraces(const PyTraces&) = delete;
  PyTraces& operator=(const PyTraces&) = delete;

  /// `kind` stands for all of the call that is not among `arguments`, and `roots` are its objects.
  /// `trace` takes a placeholder or a refusal for each leaf, runs the function, and gives a
  /// `Traced`.
  nb::object run(const nb::tuple& arguments, std::uint64_t kind, const nb::tuple& roots,
                 nb::handle stream, nb::handle trace) {
    std::string key = start_of_key(kind);
    const Leaves leaves(name_, arguments, key);
    LaunchConfig config;
    if (!stream.is_none()) config.stream = to_stream(stream);
    return_finished_loans();
    Call call(leaves.objects().data(), leaves.objects().size(), &config);

    bool refused = false;
    for (const Argument& argument : call.arguments()) {
      refused |= argument.kind() == Argument::Kind::Refused;
      detail::append_layout(key, argument);
      append_library(key, argument);
    }
    const auto replays = [&](detail::Trace& candidate) {
      const TraceInputs::Outcome outcome =
          inputs_of(candidate).replay(candidate, roots, call, config);
      if (outcome == TraceInputs::Outcome::Outdated) {
        traces_.retire(
            [&](const std::string&, const detail::Trace& other) { return &other == &candidate; });
      }
      return outcome == TraceInputs::Outcome::Replayed;
    };
    for (const std::shared_ptr<detail::Trace>& candidate : traces_.candidates(key)) {
      if (refused || !replays(*candidate)) continue;
      traces_.mark_used(*candidate);
      return nb::borrow(inputs_of(*candidate).result());
    }
    std::shared_ptr<detail::Trace> recorded = record(call.arguments(), leaves, roots, trace);
    // Each state of the objects has a trace of its own under these arguments.
    if (inputs_of(*recorded).follows_objects()) detail::append_bytes(key, ++states_);
    recorded = traces_.add(std::move(key), std::move(recorded));
    if (!replays(*recorded)) {
      throw ArgumentValueError(cat(
          name_, ": an array or attribute that the function uses changed while it was traced, or ",
          "is a new object each time it is read. Change it before the call, or pass it in."));
    }
    return nb::borrow(inputs_of(*recorded).result());
  }

  void forget(std::uint64_t kind) {
    traces_.retire([start = start_of_key(kind)](const std::string& key, const detail::Trace&) {
      return key.starts_with(start);
    });
  }

  void clear() {
    for (const std::shared_ptr<detail::Trace>& trace : traces_.clear()) {
      if (!trace->is_idle()) without_gil([&] { trace->wait(); });
    }
  }

  SequenceStats stats() { return traces_.stats(); }

 private:
  static std::string start_of_key(std::uint64_t kind) {
    std::string key;
    detail::append_bytes(key, kind);
    return key;
  }

  std::shared_ptr<detail::Trace> record(Arguments arguments, const Leaves& leaves,
                                        const nb::tuple& roots, nb::handle trace) {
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
    const nb::object traced = trace(placeholders);
    detail::Recording recording = tracer.finish();
    auto inputs =
        std::make_shared<TraceInputs>(recording, arguments.size(), roots, traced, leaves.types());
    auto recorded = std::make_shared<detail::Trace>(std::move(recording));
    recorded->attachment = std::move(inputs);
    return recorded;
  }

  std::string name_;
  detail::Traces traces_;
  std::uint64_t states_ = 0;
};

}  // namespace

void bind_sequence(nb::module_& module) {
  bind_placeholder(module);
  nb::class_<PyTraces>(module, "_Traces", nb::is_weak_referenceable())
      .def(nb::init<nb::handle, std::size_t>())
      .def("run", &PyTraces::run, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
      .def("stats",
           [](PyTraces& self) {
             const SequenceStats stats = self.stats();
             return nb::make_tuple(stats.traces, stats.graphs);
           })
      .def("forget", &PyTraces::forget)
      .def("clear", &PyTraces::clear);
  module.def("_tracing", [] { return PyTracer::current() != nullptr; });
}

}  // namespace kernlet::python
