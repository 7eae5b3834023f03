// What XLA calls, on its own threads and without the GIL.
#include <cstring>

#include "bindings/xla/ffi.h"
#include "bindings/xla/launches.h"
#include "kernlet/base/error.h"
#include "kernlet/cuda/device.h"

namespace kernlet::python {
namespace {

const XlaLaunch& launch_of(const xla::Attributes& attributes) {
  std::uint64_t id = 0;
  if (attributes.count == 1 && attributes.types[0] == xla::Attributes::kNumber)
    std::memcpy(&id, static_cast<const xla::Number*>(attributes.values[0])->value, sizeof id);
  if (const XlaLaunch* launch = find_launch(id)) return *launch;
  throw Error(
      "This program has a kernlet launch that this process has not traced. Trace the function here "
      "before running it.");
}

void run(const xla::CallFrame& frame, std::optional<Stream> stream) {
  const XlaLaunch& launch = launch_of(frame.attributes);
  LaunchConfig config = launch.launcher.config();
  config.stream = stream;
  const Device device = stream ? device_of(*stream) : Device::host();
  std::vector<Argument> arguments = launch.arguments;
  std::vector<ArrayView> views;
  views.reserve(launch.arrays.size());
  for (const XlaLaunch::Array& array : launch.arrays) {
    const xla::Buffer& buffer =
        *(array.is_output ? frame.outputs : frame.inputs).items[array.index];
    const Extents shape(buffer.sizes, buffer.rank);
    arguments[array.parameter] =
        Argument(views.emplace_back(buffer.data, array.dtype, shape, device), "jax.Array");
  }
  Launcher(launch.launcher.kernel(), config).launch(arguments);
}

template <bool kGpu>
xla::Error* handle(xla::CallFrame* frame) {
  if (const xla::Extension* first = frame->head.extensions;
      first && first->type == xla::Extension::kMetadata) {
    // Minor versions only add to what is read here, and XLA refuses one that is later than its own.
    // JAX 0.6, the last for Python 3.10, has version 0.1 and passes no API here.
    const int minor = frame->api ? frame->api->version.minor : 1;
    first->metadata->version = {{sizeof(xla::Version), nullptr}, 0, minor};
    first->metadata->traits = 0;
    return nullptr;
  }
  xla::GetStream asked{{sizeof asked, nullptr}, frame->context, nullptr};
  if (xla::Error* error = kGpu ? frame->api->get_stream(&asked) : nullptr) return error;
  try {
    run(*frame, kGpu ? std::optional(static_cast<Stream>(asked.stream)) : std::nullopt);
    return nullptr;
  } catch (const std::exception& error) {
    xla::NewError failure{{sizeof failure, nullptr}, error.what(), xla::NewError::kInvalidArgument};
    return frame->api->new_error(&failure);
  }
}

}  // namespace

void* xla_handler(bool gpu) { return reinterpret_cast<void*>(gpu ? handle<true> : handle<false>); }

}  // namespace kernlet::python
