#include "cuda/scratch.h"

#include <map>
#include <mutex>
#include <vector>

#include "cuda/stream.h"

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

}  // namespace

std::shared_ptr<void> scratch_memory(std::size_t bytes, Device device, Stream stream) {
  if (bytes == 0) return nullptr;
  if (device.is_host()) {
    const auto owner = std::make_shared<std::vector<std::byte>>(bytes);
    return {owner, owner->data()};
  }
  const RelaxedCapture relaxed;
  CUdeviceptr address = 0;
  check(driver().cuMemAllocFromPoolAsync(&address, bytes, pool_of(device), stream),
        "cuMemAllocFromPoolAsync", "a product's workspace");
  return {reinterpret_cast<void*>(address), [stream, &cuda = driver()](void* data) {
            const RelaxedCapture again;
            cuda.cuMemFreeAsync(reinterpret_cast<CUdeviceptr>(data), stream);
          }};
}

}  // namespace kernlet::detail
