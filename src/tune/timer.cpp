#include "tune/timer.h"

#include <chrono>

namespace kernlet::detail {
namespace {

constexpr std::int64_t kNanosecondsToQueue = 8000;

const Kernel& stamp() {
  static const auto& kernel = *new Kernel(R"(
    __device__ long long now() {
      long long time;
      asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
      return time;
    }
    __global__ void stamp(long long* time, long long delay) {
      for (const long long start = now(); now() - start < delay;) {}
      *time = now();
    })",
                                          "stamp");
  return kernel;
}

// It only reads, so that no dirty lines are left for the timed kernel to write back.
const Kernel& read_all() {
  static const auto& kernel = *new Kernel(R"(
    __global__ void read_all(const volatile int* lines, long long count) {
      const long long i = blockIdx.x * 256LL + threadIdx.x;
      if (i < count) (void)lines[8 * i];
    })",
                                          "read_all");
  return kernel;
}

}  // namespace

void Timer::evict_cache() {
  constexpr std::int64_t kSectorBytes = 32;
  constexpr std::int64_t kHostCacheBytes = 16 << 20;
  const Device device = context_.device();
  const std::int64_t bytes =
      device.is_host() ? kHostCacheBytes
                       : 3LL * Gpu::get(device).attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
  if (!filler_) filler_ = context_.workspace(bytes);
  const std::int64_t sectors = bytes / kSectorBytes;
  context_.launch(read_all(), cdiv(sectors, 256), 256, {Pointer(filler_.get()), sectors});
}

double Timer::microseconds(std::int64_t count,
                           const std::function<void(std::int64_t)>& launch) const {
  if (context_.device().is_host()) {
    const auto start = std::chrono::steady_clock::now();
    for (std::int64_t i = 0; i < count; ++i) launch(i);
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    return time.count() / static_cast<double>(count);
  }
  auto* stamps = static_cast<std::int64_t*>(stamps_.get());
  // The GPU is held back until all are queued, so that the host's pace is not in the time.
  context_.launch(stamp(), 1, 1, {Pointer(stamps), (count + 2) * kNanosecondsToQueue});
  for (std::int64_t i = 0; i < count; ++i) launch(i);
  context_.launch(stamp(), 1, 1, {Pointer(stamps + 1), std::int64_t{0}});
  std::int64_t times[2];
  Gpu::get(context_.device()).copy_in_order(times, stamps, sizeof times);
  return static_cast<double>(times[1] - times[0]) / static_cast<double>(1000 * count);
}

}  // namespace kernlet::detail
