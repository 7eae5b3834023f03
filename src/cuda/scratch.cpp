#include "cuda/scratch.h"

#include <atomic>
#include <map>
#include <mutex>
#include <vector>

#include "cuda/allocations.h"
#include "cuda/stream.h"
#include "kernlet/base/error.h"

namespace kernlet::detail {
namespace {

/// A pool of our own: the GPU's default one gives all its memory back at each synchronize.
CUmemoryPool pool_of(Device gpu) {
  static std::mutex mutex;  // Guards pools.
  static auto& pools = *new std::map<int, CUmemoryPool>;
  const std::scoped_lock lock(mutex);
  CUmemoryPool& pool = pools[gpu.index()];
  if (pool) return pool;
  CUmemPoolProps properties{};
  properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  properties.location.id = gpu.index();
  check(driver().cuMemPoolCreate(&pool, &properties), "cuMemPoolCreate");
  cuuint64_t kept = 256 << 20;
  check(driver().cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &kept),
        "cuMemPoolSetAttribute");
  return pool;
}

std::shared_ptr<void> from_pool(std::size_t bytes, Device gpu, Stream stream) {
  CUdeviceptr address = 0;
  check(driver().cuMemAllocFromPoolAsync(&address, bytes, pool_of(gpu), stream),
        "cuMemAllocFromPoolAsync", "a GEMM's workspace");
  return {reinterpret_cast<void*>(address), [stream, &cuda = driver()](void* data) {
            const RelaxedCapture relaxed;
            cuda.cuMemFreeAsync(reinterpret_cast<CUdeviceptr>(data), stream);
          }};
}

std::atomic<MemoryLender> memory_lender = nullptr;

template <class Allocate>
std::shared_ptr<void> allocate_or_borrow(std::size_t bytes, Device gpu, Stream stream,
                                         const Allocate& allocate) {
  const RelaxedCapture relaxed;
  try {
    return allocate();
  } catch (const CudaError& error) {
    if (error.code() != CUDA_ERROR_OUT_OF_MEMORY || !memory_lender) throw;
  }
  std::shared_ptr<void> borrowed = memory_lender.load()(bytes, gpu, stream);
  // A lender that has failed may have given its free memory back to the driver.
  return borrowed ? borrowed : allocate();
}

}  // namespace

std::shared_ptr<void> scratch_memory(std::size_t bytes, Device device, Stream stream) {
  if (bytes == 0) return nullptr;
  if (device.is_host()) {
    const auto owner = std::make_shared<std::vector<std::byte>>(bytes);
    return {owner, owner->data()};
  }
  return allocate_or_borrow(bytes, device, stream,
                            [&] { return from_pool(bytes, device, stream); });
}

std::shared_ptr<void> lasting_scratch_memory(std::size_t bytes, Device gpu) {
  std::shared_ptr<void> memory =
      allocate_or_borrow(bytes, gpu, nullptr, [&] { return allocate(Gpu::get(gpu), bytes); });
  // The default stream's earlier work may still use a borrowed block.
  if (!allocation_at(memory.get())) Event(nullptr).wait();
  return memory;
}

void set_memory_lender(MemoryLender lender) { memory_lender = lender; }

}  // namespace kernlet::detail
