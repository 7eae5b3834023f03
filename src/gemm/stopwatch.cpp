#include "gemm/stopwatch.h"

#include <algorithm>

#include "cuda/scratch.h"

namespace kernlet::detail {
namespace {

constexpr std::int64_t kRotatedBytes = 150'000'000;
constexpr std::int64_t kMostLaunches = 32;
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

std::int64_t extent_of(const TensorArg& tensor) {
  std::int64_t last = 0;
  for (int axis = 0; axis < 3; ++axis) last += (tensor.sizes[axis] - 1) * tensor.strides[axis];
  return (last + 1) * size_of(dtype_of(tensor));
}

}  // namespace

void* Stopwatch::allocate(std::int64_t bytes) {
  return memory_.emplace_back(scratch_memory(bytes, site_.device, site_.stream)).get();
}

Stopwatch::Stopwatch(const Problem& problem, const Site& site)
    : site_(site), copies_{problem}, stamps_(static_cast<std::int64_t*>(allocate(16))) {
  TensorArg& out = copies_[0].out;
  out.strides[kBatch] = problem.m() * problem.n();
  out.strides[kRow] = problem.n();
  out.strides[kColumn] = 1;
  out.data = allocate(extent_of(out));

  const auto duplicate = [&](TensorArg& weights) {
    const void* original = std::exchange(weights.data, allocate(extent_of(weights)));
    Gpu::get(site.device).copy_in_order(weights.data, original, extent_of(weights));
  };
  const std::int64_t bytes =
      extent_of(problem.b) + (problem.weights == 2 ? extent_of(problem.b2) : 0);
  const std::int64_t count = std::min(cdiv(kRotatedBytes, bytes), kMostLaunches);
  while (std::ssize(copies_) < count) {
    Problem copy = copies_[0];
    duplicate(copy.b);
    if (problem.weights == 2) duplicate(copy.b2);
    copies_.push_back(copy);
  }
  launches_ = std::max<std::int64_t>(count, 4);
}

double Stopwatch::microseconds(const std::function<void(const Problem&)>& launch) const {
  // The GPU is held back until all are queued, so that the host's pace is not in the time.
  site_.run(stamp(), 1, 1, {Pointer(stamps_), (launches_ + 2) * kNanosecondsToQueue});
  for (std::int64_t i = 0; i < launches_; ++i) launch(copies_[i % copies_.size()]);
  site_.run(stamp(), 1, 1, {Pointer(stamps_ + 1), std::int64_t{0}});
  std::int64_t times[2];
  Gpu::get(site_.device).copy_in_order(times, stamps_, sizeof times);
  return static_cast<double>(times[1] - times[0]) / static_cast<double>(1000 * launches_);
}

}  // namespace kernlet::detail
