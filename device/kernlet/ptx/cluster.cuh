// A cluster's barrier, and its distributed shared memory.
#pragma once

namespace kernlet::ptx {

/// The same place in another block of the cluster.
__device__ inline unsigned map_to_block(unsigned address, unsigned rank) {
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
  return address;
}

/// Stores four floats in another block, and counts their bytes on its barrier.
__device__ inline void store_async(unsigned address, float4 x, unsigned barrier) {
  asm volatile(
      "st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [%0], {%1, %2, %3, %4}, "
      "[%5];" ::"r"(address),
      "f"(x.x), "f"(x.y), "f"(x.z), "f"(x.w), "r"(barrier)
      : "memory");
}

/// Orders no memory, which spares a fence.
__device__ inline void cluster_arrive_relaxed() {
  asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
}
__device__ inline void cluster_wait() { asm volatile("barrier.cluster.wait;" ::: "memory"); }

}  // namespace kernlet::ptx
