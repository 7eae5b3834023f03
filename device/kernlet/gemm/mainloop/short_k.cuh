// A K that is shorter than one k-block. TMA would be slow to fill the rest of each row with zeros,
// so it loads only what exists, and the consumers clear the rest once.
#pragma once

#include <kernlet/gemm/mainloop/pipeline.cuh>
#include <kernlet/ptx/tma.cuh>

namespace kernlet::gemm {

/// Clears what TMA leaves of one matrix's part of a k-block, which has at most `kRows`.
template <bool kKMajor, int kRows, int kThreads>
__device__ __forceinline__ void clear_part(unsigned start, unsigned bytes, unsigned row_bytes) {
  const bool is_past_row = (threadIdx.x ^ threadIdx.x / 8) % 8 * 16 >= row_bytes;
#pragma unroll
  for (int first = 0; first < (kRows + 63) / 64 * kAtomBytes; first += 16 * kThreads) {
    const unsigned byte = first + 16 * threadIdx.x;
    if (byte < bytes && (kKMajor ? is_past_row : byte % kAtomBytes >= 64 * row_bytes))
      ptx::store_zeros(start + byte);
  }
}

/// All the consumer warps call it, before their first MMA. The first loads may be in flight.
template <class Config>
__device__ __forceinline__ void clear_past_k(const KernletHopperParams& params,
                                             const PipelineState<Config>& pipeline) {
  constexpr int kThreads = 32 * Config::kConsumerWarps;
  constexpr int kClearedBarrier = 11;
#pragma unroll 1
  for (unsigned a = pipeline.a(0); a < pipeline.end_of_stages();
       a += params.k_block_bytes * (Config::kSkipsKBlock ? 2 : 1)) {
    clear_part<Config::kAKMajor, Config::kM, kThreads>(a, params.a_bytes, params.row_bytes);
    clear_part<Config::kBKMajor, Config::kMmaN, kThreads>(
        a + params.a_bytes, params.k_block_bytes - params.a_bytes, params.row_bytes);
  }
  ptx::fence_proxy_async();
  ptx::named_barrier_sync(kClearedBarrier, kThreads);
}

}  // namespace kernlet::gemm
