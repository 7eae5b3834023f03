// CUB's operators, and the types that its collectives take.
#pragma once

#include <cuda/std/functional>
#include <cuda/std/limits>
// CUB brings cuda::maximum and cuda::minimum, where CUDA's headers are installed.
#if __has_include(<cuda/__functional/maximum.h>)
#include <cuda/functional>
#endif

#define CUB_VERSION 300000

namespace cub {

template <class KlKey, class KlValue>
struct KeyValuePair {
  using Key = KlKey;
  using Value = KlValue;
  KeyValuePair() = default;
  KeyValuePair(const KlKey& kl_key, const KlValue& kl_value) : key(kl_key), value(kl_value) {}

  KlKey key;
  KlValue value;
};

#define KERNLET_OPERATION(kl_name, kl_result)                 \
  struct kl_name {                                            \
    template <class KlA, class KlB>                           \
    auto operator()(const KlA& kl_a, const KlB& kl_b) const { \
      return kl_result;                                       \
    }                                                         \
  };
KERNLET_OPERATION(Sum, kl_a + kl_b)
KERNLET_OPERATION(Max, kl_b > kl_a ? kl_b : kl_a)
KERNLET_OPERATION(Min, kl_b < kl_a ? kl_b : kl_a)
KERNLET_OPERATION(ArgMax,
                  kl_b.value > kl_a.value || (kl_a.value == kl_b.value && kl_b.key < kl_a.key)
                      ? kl_b
                      : kl_a)
KERNLET_OPERATION(ArgMin,
                  kl_b.value < kl_a.value || (kl_a.value == kl_b.value && kl_b.key < kl_a.key)
                      ? kl_b
                      : kl_a)
#undef KERNLET_OPERATION

// The algorithms differ only in speed, but for the striped ones.
enum BlockReduceAlgorithm {
  BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY,
  BLOCK_REDUCE_RAKING,
  BLOCK_REDUCE_WARP_REDUCTIONS
};
enum BlockScanAlgorithm { BLOCK_SCAN_RAKING, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_SCAN_WARP_SCANS };
enum BlockLoadAlgorithm {
  BLOCK_LOAD_DIRECT,
  BLOCK_LOAD_STRIPED,
  BLOCK_LOAD_VECTORIZE,
  BLOCK_LOAD_TRANSPOSE,
  BLOCK_LOAD_WARP_TRANSPOSE,
  BLOCK_LOAD_WARP_TRANSPOSE_TIMESLICED
};
enum BlockStoreAlgorithm {
  BLOCK_STORE_DIRECT,
  BLOCK_STORE_STRIPED,
  BLOCK_STORE_VECTORIZE,
  BLOCK_STORE_TRANSPOSE,
  BLOCK_STORE_WARP_TRANSPOSE,
  BLOCK_STORE_WARP_TRANSPOSE_TIMESLICED
};

}  // namespace cub
