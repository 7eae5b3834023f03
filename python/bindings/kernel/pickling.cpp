#include "bindings/kernel/pickling.h"

#include "bindings/bind.h"
#include "bindings/kernel/kernel.h"
#include "bindings/kernel/module.h"

namespace kernlet::python {
namespace {

constexpr int kLauncherFormat = 1;

nb::object pickle_helper(const char* name) {
  return nb::module_::import_("kernlet._pickle").attr(name);
}

template <class T>
nb::bytes serialized(const T& object) {
  const std::string bytes = without_gil([&] { return object.serialize(); });
  return nb::bytes(bytes.data(), bytes.size());
}

template <class T>
T deserialized(const nb::bytes& saved) {
  const std::string_view bytes(saved.c_str(), saved.size());
  return without_gil([&] { return T::deserialize(bytes); });
}

std::uintptr_t key_of(const Module& module) {
  return reinterpret_cast<std::uintptr_t>(module.identity());
}

/// One object for each module, so that what is pickled together shares its variables again.
nb::object stand_in_for(const Module& module) {
  return pickle_helper("modules").attr("setdefault")(key_of(module), PyModule(module));
}

nb::tuple as_triple(const Dim3& sizes) { return nb::make_tuple(sizes.x, sizes.y, sizes.z); }

}  // namespace

nb::object reduce_kernel(const Kernel& kernel) {
  if (const std::optional<Module> owner = kernel.module()) {
    return nb::make_tuple(pickle_helper("kernel_of"),
                          nb::make_tuple(stand_in_for(*owner), to_text(kernel.name())));
  }
  return nb::make_tuple(pickle_helper("load_kernel"), nb::make_tuple(serialized(kernel)));
}

nb::object reduce_module(nb::handle object) {
  const Module& module = nb::cast<const PyModule&>(object);
  const nb::object stand_in = pickle_helper("modules").attr("setdefault")(key_of(module), object);
  if (!stand_in.is(object)) return nb::make_tuple(pickle_helper("same"), nb::make_tuple(stand_in));
  return nb::make_tuple(pickle_helper("load_module"), nb::make_tuple(serialized(module)));
}

nb::object reduce_launcher(const Launcher& launcher) {
  const LaunchConfig& config = launcher.config();
  nb::dict keywords;
  keywords["grid"] = as_triple(config.grid);
  keywords["block"] = as_triple(config.block);
  keywords["shared_bytes"] = config.shared_bytes;
  keywords["cooperative"] = config.cooperative;
  keywords["programmatic"] = config.programmatic;
  if (config.cluster) keywords["cluster"] = as_triple(*config.cluster);
  if (config.device.is_host()) keywords["device"] = "cpu";
  if (config.device.is_gpu()) keywords["device"] = config.device.index();
  if (config.stream) {
    const auto handle = reinterpret_cast<std::uintptr_t>(*config.stream);
    if (handle > 2) {
      throw ArgumentValueError(
          cat(launcher.kernel().name(),
              ": a launcher with a stream cannot be pickled, since a stream "
              "belongs to one process. Send the kernel, and configure it there."));
    }
    keywords["stream"] = handle;
  }
  return nb::make_tuple(pickle_helper("load_launcher"),
                        nb::make_tuple(kLauncherFormat, PyKernel(launcher.kernel()),
                                       pickle_helper("Checksummed")(keywords)));
}

void bind_pickling(nb::module_& module) {
  module.def("_load_kernel",
             [](const nb::bytes& saved) { return PyKernel(deserialized<Kernel>(saved)); });
  module.def("_load_module",
             [](const nb::bytes& saved) { return PyModule(deserialized<Module>(saved)); });
}

}  // namespace kernlet::python
