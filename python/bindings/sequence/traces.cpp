// The call of a sequence. Keywords, static arguments and the traced function are left to Python.
#include "launch/sequence/traces.h"

#include "bindings/bind.h"
#include "bindings/call.h"
#include "bindings/launch_options.h"
#include "bindings/loans.h"
#include "bindings/sequence/leaves.h"
#include "bindings/sequence/tracer.h"
#include "launch/sequence/keys.h"

namespace kernlet::python {
namespace {

/// What the bindings keep with a trace. The trace or `kept` owns each of the objects.
struct Attachment {
  PyObject* result;
  std::vector<PyObject*> closed_over{};
  /// The arrays that the function took views of, and where they were. A view does not follow one
  /// that is given other memory.
  std::vector<PyObject*> viewed{};
  std::string places{};
  std::shared_ptr<void> kept{};
};

const Attachment& attachment_of(const detail::Trace& trace) {
  return *static_cast<const Attachment*>(trace.attachment.get());
}

std::string places_of(const std::vector<PyObject*>& arrays) {
  std::string places;
  if (arrays.empty()) return places;
  const Call call(arrays.data(), arrays.size());
  for (const Argument& argument : call.arguments()) {
    detail::append_layout(places, argument);
    detail::append_value(places, argument);
  }
  return places;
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

  /// `kind` stands for all of the call that is not among `arguments`. `trace` takes a placeholder
  /// or a refusal for each leaf, and runs the function. It gives a tuple, which is kept: first this
  /// one's result, then a tuple of the arrays that the function took views of.
  nb::object run(const nb::tuple& arguments, std::uint64_t kind, nb::handle stream,
                 nb::handle trace) {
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
    std::shared_ptr<detail::Trace> found = refused ? nullptr : traces_.find(key);
    if (!found || !replay(*found, call, config)) {
      traces_.retire(
          [&](const std::string&, const detail::Trace& other) { return &other == found.get(); });
      found = traces_.add(std::move(key), record(call.arguments(), leaves, trace));
      if (!replay(*found, call, config)) {
        throw ArgumentValueError(
            cat(name_, ": an array that the function closes over changed its layout or its memory ",
                "while it was traced. Change it before the call."));
      }
    }
    return nb::borrow(attachment_of(*found).result);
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

  /// False, with nothing launched, if the trace is out of date.
  static bool replay(detail::Trace& trace, Call& call, const LaunchConfig& config) {
    const Attachment& attached = attachment_of(trace);
    if (places_of(attached.viewed) != attached.places) return false;
    Call closed_over(attached.closed_over.data(), attached.closed_over.size(), &config);
    if (!trace.fits(closed_over.arguments())) return false;
    without_gil([&] { trace.run(call.arguments(), closed_over.arguments(), config.stream); });
    call.launched();
    closed_over.launched();
    return true;
  }

  std::shared_ptr<detail::Trace> record(Arguments arguments, const Leaves& leaves,
                                        nb::handle trace) {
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
    const nb::object outcome = trace(placeholders);
    auto recorded = std::make_shared<detail::Trace>(tracer.finish());

    Attachment attached{nb::object(outcome[0]).ptr()};
    for (const detail::ClosedOver& array : recorded->closed_over())
      attached.closed_over.push_back(static_cast<PyObject*>(array.owner.get()));
    for (const nb::handle array : nb::object(outcome[1])) attached.viewed.push_back(array.ptr());
    attached.places = places_of(attached.viewed);
    nb::list kept;
    kept.append(outcome);
    for (const nb::object& type : leaves.types()) kept.append(type);
    attached.kept = share(kept);
    recorded->attachment = std::make_shared<Attachment>(std::move(attached));
    return recorded;
  }

  std::string name_;
  detail::Traces traces_;
};

}  // namespace

void bind_sequence(nb::module_& module) {
  bind_placeholder(module);
  nb::class_<PyTraces>(module, "_Traces", nb::is_weak_referenceable())
      .def(nb::init<nb::handle, std::size_t>())
      .def("run", &PyTraces::run, nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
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
