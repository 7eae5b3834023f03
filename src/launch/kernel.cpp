#include "kernlet/launch/kernel.h"

#include "base/text.h"
#include "kernlet/base/error.h"
#include "kernlet/cuda/device.h"
#include "launch/binding.h"
#include "launch/dispatcher.h"
#include "launch/kernel_name.h"
#include "launch/placement.h"

namespace kernlet {
namespace {

using detail::cat;

Device launch_device(const std::string& kernel, const LaunchConfig& config, Arguments arguments) {
  Device device = detail::common_device(kernel, config.device, arguments);
  if (device.is_any() && config.stream) device = device_of(*config.stream);
  if (device.is_any()) device = current_gpu();
  if (device.is_host()) [[unlikely]] {
    throw ArgumentValueError(cat(kernel, ": the arrays are on the host, and kernels run on a GPU. ",
                                 "Copy them there, as kernlet.to_device(x) does."));
  }
  return device;
}

}  // namespace

Kernel::Kernel(Source source, const std::string& name)
    : dispatcher_(std::make_shared<detail::Dispatcher>(std::move(source),
                                                       detail::checked_kernel_name(name))) {}

const std::string& Kernel::name() const { return dispatcher_->name(); }

std::shared_ptr<const CompiledKernel> Kernel::compile(Arguments examples,
                                                      const std::string& arch) const {
  auto compiled =
      dispatcher_->compile(arch.empty() ? arch_of(launch_device(name(), {}, examples)) : arch);
  if (!examples.empty()) detail::Binding(name(), compiled->signature(), examples);
  return compiled;
}

Launcher::Launcher(Kernel kernel, const LaunchConfig& config)
    : kernel_(std::move(kernel)), config_(config) {
  config_.validate(kernel_.name());
}

void Launcher::launch(Arguments arguments) const {
  detail::Dispatcher& dispatcher = *kernel_.dispatcher_;
  const detail::Variant& variant =
      dispatcher.variant(launch_device(dispatcher.name(), config_, arguments));
  const detail::Binding binding(variant.compiled->name(), variant.compiled->signature(), arguments);
  variant.executable->run(config_, arguments, binding.parameters());
}

}  // namespace kernlet
