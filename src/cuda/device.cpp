#include "kernlet/cuda/device.h"

#include "base/text.h"
#include "base/tracing.h"
#include "cuda/capture_memory.h"
#include "cuda/gpu.h"
#include "cuda/library.h"
#include "cuda/stream.h"

namespace kernlet {

using detail::check;
using detail::ContextScope;
using detail::driver;
using detail::Gpu;

int gpu_count() {
  if (!detail::driver_problem().empty()) return 0;
  int count = 0;
  check(driver().cuDeviceGetCount(&count), "cuDeviceGetCount");
  return count;
}

std::string driver_version() {
  int version = 0;
  detail::check(detail::driver().cuDriverGetVersion(&version), "cuDriverGetVersion");
  return detail::cat(version / 1000, '.', version % 1000 / 10);
}

std::string gpu_name(Device gpu) {
  char name[256] = {};
  detail::check(
      detail::driver().cuDeviceGetName(name, sizeof name - 1, detail::Gpu::get(gpu).handle()),
      "cuDeviceGetName");
  return name;
}

Device current_gpu() {
  // A call that fails would show as an error under compute-sanitizer.
  CUcontext context = nullptr;
  check(driver().cuCtxGetCurrent(&context), "cuCtxGetCurrent");
  if (!context) return Device::gpu(0);
  CUdevice handle = 0;
  check(driver().cuCtxGetDevice(&handle), "cuCtxGetDevice");
  return Device::gpu(handle);  // A CUdevice is the GPU's number.
}

Device default_device() {
  return detail::driver_problem().empty() ? current_gpu() : Device::host();
}

Device device_of(const void* address) {
  if (!detail::driver_problem().empty()) return Device::host();
  unsigned memory_type = 0;
  unsigned managed = 0;
  int index = 0;
  CUpointer_attribute wanted[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                  CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
  void* answers[] = {&memory_type, &managed, &index};
  check(driver().cuPointerGetAttributes(3, wanted, answers, reinterpret_cast<CUdeviceptr>(address)),
        "cuPointerGetAttributes");
  if (memory_type == CU_MEMORYTYPE_DEVICE || managed) return Device::gpu(index);
  return memory_type == CU_MEMORYTYPE_HOST ? Device::any() : Device::host();
}

Device device_of(Stream stream) {
  if (detail::is_default_stream(stream)) return Device::any();
  // Unlike cuStreamGetDevice, this is allowed while the stream is being captured.
  CUcontext context = nullptr;
  check(driver().cuStreamGetCtx(stream, &context), "cuStreamGetCtx");
  const ContextScope scope(context);
  return current_gpu();
}

std::string arch_of(Device device) {
  if (device.is_host()) return kHostArch;
  const Gpu& found = Gpu::get(device);
  return detail::arch_for_capability(found.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
                                     found.attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR));
}

void synchronize() {
  detail::refuse_while_tracing("synchronize");
  for (int i = 0, count = gpu_count(); i < count; ++i) {
    const Gpu& gpu = Gpu::get(Device::gpu(i));
    unsigned flags = 0;
    int active = 0;
    check(driver().cuDevicePrimaryCtxGetState(gpu.handle(), &flags, &active),
          "cuDevicePrimaryCtxGetState");
    if (active) gpu.wait();
  }
  detail::CudaLibrary::unload_unused();
  detail::free_unused_capture_memory();
}

}  // namespace kernlet
