// The Tensor Memory Accelerator's copies, for maps of three axes.
#pragma once

#include <kernlet/ptx/thread.cuh>

namespace kernlet::ptx {

__device__ inline void prefetch_tensor_map(const void* map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(map));
}

/// Which lines L2 gives up when it needs room. The values are cache policies, as in CUTLASS.
enum class Eviction : unsigned long long { kNormal = 0x1000ULL << 48, kFirst = 0x12F0ULL << 48 };

/// Loads a box, and counts its bytes on the barrier.
__device__ inline void tma_load(const void* map, int3 at, unsigned target, unsigned barrier,
                                Eviction eviction) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
      " [%0], [%1, {%2, %3, %4}], [%5], %6;" ::"r"(target),
      "l"(map), "r"(at.x), "r"(at.y), "r"(at.z), "r"(barrier),
      "l"(static_cast<unsigned long long>(eviction))
      : "memory");
}

/// The same, at the same addresses in each block whose bit is set in `mask`.
__device__ inline void tma_multicast(const void* map, int3 at, unsigned target, unsigned barrier,
                                     Eviction eviction, unsigned short mask) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
      ".multicast::cluster.L2::cache_hint [%0], [%1, {%2, %3, %4}], [%5], %6, %7;" ::"r"(target),
      "l"(map), "r"(at.x), "r"(at.y), "r"(at.z), "r"(barrier), "h"(mask),
      "l"(static_cast<unsigned long long>(eviction))
      : "memory");
}

/// Loads contiguous bytes, and counts them on the barrier. All is in multiples of 16.
__device__ inline void bulk_load(const void* source, int bytes, unsigned target, unsigned barrier) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
          "r"(target),
      "l"(source), "r"(bytes), "r"(barrier)
      : "memory");
}

/// Lets a tensor copy see what this thread has written to shared memory.
__device__ inline void fence_proxy_async() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

__device__ inline void tma_store(const void* map, int3 at, unsigned source) {
  asm volatile(
      "cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%1, %2, %3}], [%4];" ::"l"(map),
      "r"(at.x), "r"(at.y), "r"(at.z), "r"(source)
      : "memory");
}
__device__ inline void tma_store_commit() {
  asm volatile("cp.async.bulk.commit_group;" ::: "memory");
}
/// Until at most `kLeft` of this thread's commits still read shared memory.
template <int kLeft>
__device__ inline void tma_store_wait() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(kLeft) : "memory");
}

}  // namespace kernlet::ptx
