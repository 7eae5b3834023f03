#include "cuda/allocations.h"

#include <map>
#include <mutex>

#include "cuda/stream.h"

namespace kernlet::detail {
namespace {

struct Registry {
  std::mutex mutex;  // Guards by_end.
  std::map<CUdeviceptr, std::weak_ptr<void>> by_end;
};

Registry& registry() {
  static auto& all = *new Registry;
  return all;
}

// cuMemFree fails only once the driver has shut down or the context is broken, and then there is
// nothing left to free.
void release(CUcontext context, CUdeviceptr start, std::size_t bytes) {
  {
    const std::scoped_lock lock(registry().mutex);
    registry().by_end.erase(start + bytes);
  }
  const Driver& cuda = driver();
  if (cuda.cuCtxPushCurrent(context) != CUDA_SUCCESS) return;
  const RelaxedCapture relaxed;
  cuda.cuMemFree(start);
  cuda.cuCtxPopCurrent(&context);
}

}  // namespace

std::shared_ptr<void> allocate(const Gpu& gpu, std::size_t bytes) {
  if (bytes == 0) return nullptr;
  const ContextScope scope(gpu.context());
  CUdeviceptr start = 0;
  check(driver().cuMemAlloc(&start, bytes), "cuMemAlloc");
  std::shared_ptr<void> memory(reinterpret_cast<void*>(start), [=, context = gpu.context()](void*) {
    release(context, start, bytes);
  });
  const std::scoped_lock lock(registry().mutex);
  registry().by_end[start + bytes] = memory;
  return memory;
}

std::shared_ptr<void> allocation_at(const void* address) {
  std::shared_ptr<void> memory;
  {
    const std::scoped_lock lock(registry().mutex);
    const auto found = registry().by_end.upper_bound(reinterpret_cast<CUdeviceptr>(address));
    if (found != registry().by_end.end()) memory = found->second.lock();
  }
  return memory.get() <= address ? memory : nullptr;
}

}  // namespace kernlet::detail
