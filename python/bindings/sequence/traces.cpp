// The call of a sequence. Keywords, static arguments and the traced function are left to Python.
#include <algorithm>

#include "bindings/arrays/pending_borrows.h"
#include "bindings/bind.h"
#include "bindings/call.h"
#include "bindings/kernel/launch_options.h"
#include "bindings/sequence/leaves.h"
#include "bindings/sequence/trace_inputs.h"
#include "bindings/sequence/tracer.h"
#include "launch/argument_keys.h"
#include "sequence/trace_cache.h"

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

/// The function can tell whether two arrays are one object.
void append_repeats(std::string& key, std::span<PyObject* const> objects, Arguments arguments) {
  std::vector<std::pair<PyObject*, std::size_t>> arrays;
  arrays.reserve(objects.size());
  for (std::size_t i = 0; i < objects.size(); ++i) {
    if (arguments[i].kind() == Argument::Kind::Array) arrays.emplace_back(objects[i], i);
  }
  std::ranges::sort(arrays);
  std::vector<std::pair<std::size_t, std::size_t>> repeats;
  for (std::size_t i = 1; i < arrays.size(); ++i) {
    if (arrays[i].first == arrays[i - 1].first)
      repeats.emplace_back(arrays[i].second, arrays[i - 1].second);
  }
  std::ranges::sort(repeats);
  for (const auto& [later, earlier] : repeats) {
    detail::append_bytes(key += '=', later);
    detail::append_bytes(key, earlier);
  }
}

class PyTraces {
 public:
  PyTraces(nb::handle name, std::int64_t limit) : name_(to_string(name)), traces_(name_, limit) {}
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
    release_finished_borrows();
    Call call(leaves.objects().data(), leaves.objects().size(), &config);

    bool refused = false;
    for (const Argument& argument : call.arguments()) {
      refused |= argument.kind() == Argument::Kind::Refused;
      detail::append_layout(key, argument);
      append_library(key, argument);
    }
    append_repeats(key, leaves.objects(), call.arguments());
    const auto replay = [&](detail::Trace& candidate) {
      // Tracing explains a refused argument, since it knows the parameter's name.
      if (refused) return TraceInputs::Outcome::OtherState;
      return inputs_of(candidate).replay(candidate, roots, call, config);
    };
    const auto make = [&] { return record(call.arguments(), leaves, roots, trace); };
    const auto replayed = traces_.run(std::move(key), std::cref(replay), std::cref(make));
    return nb::borrow(inputs_of(*replayed).result());
  }

  /// Whether the call is inside another sequence, whose trace it then becomes part of.
  bool is_nested(nb::handle stream) const {
    return detail::Tracer::outer(name_, !stream.is_none());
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
  detail::TraceCache traces_;
};

}  // namespace

void bind_sequence(nb::module_& module) {
  bind_placeholder(module);
  nb::class_<PyTraces>(module, "_Traces", nb::is_weak_referenceable())
      .def(nb::init<nb::handle, std::int64_t>())
      .def("run", &PyTraces::run, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
      .def("stats",
           [](PyTraces& self) {
             const SequenceStats stats = self.stats();
             return nb::make_tuple(stats.traces, stats.graphs);
           })
      .def("is_nested", &PyTraces::is_nested, nb::arg().none())
      .def("forget", &PyTraces::forget)
      .def("clear", &PyTraces::clear);
  module.def(
      "_is_container", [](nb::handle object) { return is_container(object.ptr()); },
      nb::arg().none());
}

}  // namespace kernlet::python
