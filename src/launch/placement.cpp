#include "launch/placement.h"

#include "base/text.h"
#include "kernlet/base/error.h"
#include "kernlet/cuda/device.h"

namespace kernlet::detail {

namespace {

[[noreturn]] void refuse_mixed(std::string_view kernel, Device wanted, Arguments arguments) {
  std::vector<std::string> places;
  if (!wanted.is_any()) places.push_back(cat("the launch is configured for ", wanted.to_string()));
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const ArrayView* array = arguments[i].array();
    if (!array || array->device().is_any()) continue;
    places.push_back(cat("argument ", i + 1, " (", arguments[i].origin(), ") is on ",
                         array->device().to_string()));
  }
  throw ArgumentValueError(
      cat(kernel, ": a launch runs on one device, but ", join(places, ", "),
          ". Move the arrays to one place; nothing is copied silently. For a parameter that takes "
          "a value, pass x.item(), a tuple or a structured scalar."));
}

}  // namespace

void require_stream_on(Device gpu, std::string_view function, std::optional<Stream> stream) {
  const Device home = stream ? device_of(*stream) : Device::any();
  if (home.is_any() || home == gpu) return;
  throw ArgumentValueError(cat(function, ": the stream is on ", home.to_string(),
                               ", but the arrays are on ", gpu.to_string(),
                               ". Pass a stream of theirs."));
}

Device launch_device(std::string_view kernel, const LaunchConfig& config, Arguments arguments) {
  Device device = config.device;
  for (const Argument& argument : arguments) {
    const ArrayView* array = argument.array();
    if (!array || array->device() == device || array->device().is_any()) continue;
    if (!device.is_any()) refuse_mixed(kernel, config.device, arguments);
    device = array->device();
  }
  if (device.is_any() && config.stream) device = device_of(*config.stream);
  return device.is_any() ? default_device() : device;
}

}  // namespace kernlet::detail
