#include "tune/gpu_timer.h"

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

}  // namespace

double GpuTimer::microseconds(std::int64_t count,
                              const std::function<void(std::int64_t)>& launch) const {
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
