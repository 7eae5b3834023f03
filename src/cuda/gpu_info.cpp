#include "cuda/gpu_info.h"

#include <algorithm>
#include <atomic>

#include "base/once_map.h"
#include "base/text.h"
#include "cuda/gpu.h"
#include "cuda/stream.h"
#include "kernlet/cuda/device.h"

namespace kernlet::detail {
namespace {

struct Card {
  int capability, multiprocessors, shared_kibibytes;
  double dram_bytes_per_clock;
};

/// Each stands for the capabilities from its own up to the next.
constexpr Card kTypicalCards[] = {
    {120, 170, 99, 740},    // RTX 5090
    {100, 148, 227, 4000},  // B200
    {90, 132, 227, 1693},   // H100 SXM
    {89, 128, 99, 400},     // RTX 4090
    {87, 16, 163, 160},     // Jetson AGX Orin
    {86, 82, 99, 550},      // RTX 3090
    {80, 108, 163, 1100},   // A100
};

struct Described {
  Device device;
  GpuInfo info;
};

/// The driver gives a cluster's occupancy only for a kernel, so this loads an empty one. Where it
/// cannot, as when the driver's PTX compiler is missing, the estimates stay.
void measure_clusters(const Gpu& gpu, GpuInfo& info) {
  constexpr const char* kPtx =
      ".version 7.8\n.target sm_90\n.address_size 64\n.entry k() { ret; }\n";
  const Driver& cuda = driver();
  const ContextScope scope(gpu);
  const RelaxedCapture relaxed;
  // It stays loaded, since to unload it would wait for the GPU.
  CUlibrary library = nullptr;
  CUkernel kernel = nullptr;
  if (cuda.cuLibraryLoadData(&library, kPtx, nullptr, nullptr, 0, nullptr, nullptr, 0) ||
      cuda.cuLibraryGetKernel(&kernel, library, "k") ||
      cuda.cuKernelSetAttribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, info.shared_bytes,
                                kernel, gpu.handle()))
    return;
  for (int size = 2; size <= GpuInfo::kLargestCluster; ++size) {
    const auto blocks = static_cast<unsigned>(size);
    CUlaunchAttribute cluster{CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, {}, {}};
    cluster.value.clusterDim = {blocks, 1, 1};
    const CUlaunchConfig config{
        blocks, 1, 1, 32, 1, 1, static_cast<unsigned>(info.shared_bytes), nullptr, &cluster, 1};
    int clusters = 0;
    if (!cuda.cuOccupancyMaxActiveClusters(&clusters, reinterpret_cast<CUfunction>(kernel),
                                           &config))
      info.resident_blocks[size] = clusters * size;
  }
}

Described describe_device(Device device) {
  GpuInfo info = GpuInfo::typical(arch_of(device));
  if (device.is_host()) return {device, info};
  const Gpu& gpu = Gpu::get(device);
  info.name = gpu_name(device);
  info.shared_bytes = gpu.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  // Two transfers a clock, each of the bus's width in bits.
  info.dram_bytes_per_clock = 2.0 / 8 * gpu.attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) *
                              gpu.attribute(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) /
                              gpu.attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE);
  info.resize(gpu.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
  if (info.capability == 90) measure_clusters(gpu, info);
  return {device, info};
}

}  // namespace

GpuInfo GpuInfo::typical(const std::string& arch) {
  GpuInfo info{arch, arch.starts_with("sm_") ? leading_int(arch.substr(3)) : 0};
  const auto* card = std::ranges::find_if(
      kTypicalCards, [&](const Card& x) { return x.capability <= info.capability; });
  if (card == std::end(kTypicalCards)) return info;
  info.resize(card->multiprocessors);
  info.dram_bytes_per_clock = card->dram_bytes_per_clock;
  info.shared_bytes = card->shared_kibibytes * 1024;
  return info;
}

void GpuInfo::resize(int count) {
  for (int size = 1; size <= kLargestCluster; ++size)
    resident_blocks[size] = resident_blocks[size] * count / multiprocessors / size * size;
  multiprocessors = count;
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
