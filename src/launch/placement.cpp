#include "launch/placement.h"

#include <algorithm>

#include "base/text.h"
#include "kernlet/base/error.h"
#include "kernlet/cuda/device.h"

namespace kernlet::detail {

namespace {

[[noreturn]] void refuse_mixed(std::string_view kernel, Device wanted, Arguments arguments) {
  std::vector<std::string> places;
  if (!wanted.is_any()) places.push_back(cat("the launch is configured for ", wanted.to_string()));
  for_each_array(arguments, [&](std::size_t i, const Argument& one) {
    if (one.array()->device().is_any()) return;
    const std::string place =
        cat(&one == &arguments[i] ? "" : "an item of ", "argument ", i + 1, " (", one.origin(),
            ") is on ", one.array()->device().to_string());
    if (std::ranges::count(places, place) == 0) places.push_back(place);
  });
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
  for_each_array(arguments, [&](std::size_t, const Argument& one) {
    const Device place = one.array()->device();
    if (place == device || place.is_any()) return;
    if (!device.is_any()) refuse_mixed(kernel, config.device, arguments);
    device = place;
  });
  if (device.is_any() && config.stream) device = device_of(*config.stream);
  return device.is_any() ? default_device() : device;
}

}  // namespace kernlet::detail
