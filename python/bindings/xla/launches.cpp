// The launches that kernlet.jax has traced. A compiled program names one by its number.
#include "bindings/xla/launches.h"

#include <map>
#include <mutex>

#include "base/digest.h"
#include "bindings/bind.h"
#include "bindings/call.h"
#include "bindings/kernel/launch_options.h"
#include "bindings/kernel/launcher.h"
#include "bindings/scalars/dtypes.h"
#include "jit/arguments/mismatch.h"
#include "launch/argument_keys.h"
#include "launch/dispatcher.h"
#include "launch/launch_recorder.h"

namespace kernlet::python {
namespace {

struct Registry {
  std::mutex mutex;  // Guards launches, which are never removed: XLA may hold a program for good.
  std::map<std::uint64_t, XlaLaunch> launches;
};

Registry& registry() {
  static auto& all = *new Registry;
  return all;
}

/// It follows the launch's content, so a program that XLA stored finds the same launch or none.
std::uint64_t id_of(const XlaLaunch& launch, const CompiledKernel& compiled) {
  const LaunchConfig& config = launch.launcher.config();
  std::string key = cat(
      compiled.source(), compiled.name(), config.grid.to_string(), config.block.to_string(),
      config.shared_bytes, ' ', config.cluster ? config.cluster->to_string() : "",
      config.cooperative ? 'c' : ' ', config.programmatic ? 'p' : ' ', config.device.to_string());
  for (const XlaLaunch::Array& array : launch.arrays)
    key +=
        cat(array.parameter, array.is_output ? 'o' : 'i', array.index, name_of(array.dtype), ',');
  for (const Argument& argument : launch.arguments) detail::append_value(key, argument);
  return std::stoull(detail::digest(key).substr(0, 15), nullptr, 16);
}

std::uint64_t add(XlaLaunch&& launch, std::uint64_t id) {
  const std::scoped_lock lock(registry().mutex);
  std::map<std::uint64_t, XlaLaunch>& all = registry().launches;
  // Kernels of one source may differ in their options, headers and global variables.
  while (all.contains(id) &&
         &all.at(id).launcher.kernel().dispatcher() != &launch.launcher.kernel().dispatcher())
    ++id;
  all.try_emplace(id, std::move(launch));
  return id;
}

/// Makes a launch's checks, with remedies in JAX's terms.
void check_launch(const Launcher& launcher, Arguments examples) {
  try {
    detail::LaunchRecorder only_checks;
    detail::WrittenArguments written;
    launcher.kernel().dispatcher().launch(launcher.config(), examples, written, &only_checks);
  } catch (const detail::MismatchReason& reason) {
    if (reason.mismatch == detail::Mismatch::ReadOnly) {
      throw ArgumentValueError(
          reason.fault + "\nPass kernlet.jax.InOut(x) or an Out, or make the parameter const.");
    }
    if (!reason.is_array_for_value) throw;
    throw ArgumentTypeError(reason.fault +
                            "\nMake it static in jax.jit, or take it through a const pointer.");
  }
}

/// `arrays` has (parameter, is_output, index, shape, dtype) for each None in `objects` that stands
/// for one. Checks the launch as if it ran on `device`.
std::uint64_t register_launch(nb::handle launcher, const nb::tuple& objects, const nb::list& arrays,
                              nb::handle device) {
  XlaLaunch launch{launcher_in(launcher.ptr())};
  const std::string name = launch.launcher.kernel().name();
  if (launch.launcher.config().stream)
    throw ArgumentValueError(name +
                             ": under JAX a kernel runs on XLA's stream. Leave out stream=.");
  const Call call(PySequence_Fast_ITEMS(objects.ptr()), objects.size());
  std::vector<Argument> examples(call.arguments().begin(), call.arguments().end());
  detail::for_each_array(examples, [&](std::size_t i, const Argument& array) {
    throw ArgumentTypeError(cat(detail::position(name, i, examples.size()), ": got ",
                                array.describe(),
                                ", which XLA does not know of. Pass a JAX array, by itself."));
  });

  alignas(256) static std::byte nowhere;
  std::vector<ArrayView> views;
  views.reserve(arrays.size());
  for (const nb::handle item : arrays) {
    const XlaLaunch::Array& array =
        launch.arrays.emplace_back(nb::cast<std::size_t>(item[0]), nb::cast<bool>(item[1]),
                                   nb::cast<std::int64_t>(item[2]), to_item_type(item[4]).dtype);
    ArrayView& view = views.emplace_back(&nowhere, array.dtype, to_shape(item[3], "the shape"),
                                         to_device(device));
    view.set_read_only(!array.is_output);
    examples.at(array.parameter) = Argument(view, "jax.Array");
  }
  const std::shared_ptr<const CompiledKernel> compiled = without_gil([&] {
    check_launch(launch.launcher, examples);
    return launch.launcher.kernel().compile(examples);
  });
  for (const XlaLaunch::Array& array : launch.arrays) {
    const Parameter& parameter = compiled->signature().parameters[array.parameter];
    if (!array.is_output || !parameter.is_const) continue;
    throw ArgumentTypeError(cat(detail::position(name, array.parameter, examples.size()),
                                ": got an output, but the kernel cannot write to a ",
                                parameter.type, ". Pass the array itself."));
  }

  for (const Argument& argument : call.arguments()) launch.constants.emplace_back(argument);
  for (detail::Operand& constant : launch.constants)
    launch.arguments.push_back(constant.resolve({}));
  const std::uint64_t id = id_of(launch, *compiled);
  return add(std::move(launch), id);
}

}  // namespace

const XlaLaunch* find_launch(std::uint64_t id) {
  const std::scoped_lock lock(registry().mutex);
  const auto found = registry().launches.find(id);
  return found == registry().launches.end() ? nullptr : &found->second;
}

void bind_xla(nb::module_& module) {
  module.def("_xla_launch", register_launch);
  module.def("_xla_handler",
             [](bool gpu) { return own(PyCapsule_New(xla_handler(gpu), nullptr, nullptr)); });
}

}  // namespace kernlet::python
