#include "cuda/gpu_info.h"

#include <atomic>

#include "base/once_map.h"
#include "base/text.h"
#include "cuda/gpu.h"
#include "kernlet/cuda/device.h"

namespace kernlet::detail {
namespace {

struct Described {
  Device device;
  GpuInfo info;
};

Described describe_device(Device device) {
  GpuInfo info = GpuInfo::typical(arch_of(device));
  if (device.is_gpu())
    info.multiprocessors = Gpu::get(device).attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  return {device, info};
}

}  // namespace

GpuInfo GpuInfo::typical(const std::string& arch) {
  return {arch, arch.starts_with("sm_") ? leading_int(arch.substr(3)) : 0};
}

const GpuInfo& GpuInfo::of(Device device) {
  static auto& all = *new OnceMap<int, Described>;
  // Most calls are for the same device as the last one, and take no lock.
  static std::atomic<const Described*> last = nullptr;
  const Described* found = last.load(std::memory_order_acquire);
  if (!found || found->device != device) {
    found = &all.get(device.index(), [&] { return describe_device(device); });
    last.store(found, std::memory_order_release);
  }
  return found->info;
}

}  // namespace kernlet::detail
