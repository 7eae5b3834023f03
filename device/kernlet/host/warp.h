// Shuffles, votes and reductions within a warp.
#pragma once

namespace kernlet_host {

template <class KlT>
KlT kl_shuffle(unsigned kl_mask, KlT kl_value, unsigned kl_source) {
  unsigned long long kl_words[(sizeof(KlT) + 7) / 8] = {};
  __builtin_memcpy(kl_words, &kl_value, sizeof(KlT));
  for (auto& kl_word : kl_words)
    kl_word = kernlet_wait(kKernletShuffle, kl_mask, kl_word, kl_source);
  return kl_load<KlT>(kl_words);
}

template <class KlT>
unsigned long long kl_match(unsigned kl_mask, KlT kl_value) {
  static_assert(sizeof(KlT) <= 8);
  unsigned long long kl_word = 0;
  __builtin_memcpy(&kl_word, &kl_value, sizeof(KlT));
  return kernlet_wait(kKernletMatch, kl_mask, kl_word);
}

/// Folds the values of the mask's lanes below `kl_end`, from the lowest. `kl_none` if there are
/// none.
template <class KlT, class KlOp>
KlT kl_fold(unsigned kl_mask, KlT kl_value, KlOp kl_op, unsigned kl_end = 32, KlT kl_none = {}) {
  bool kl_first = true;
  for (unsigned kl_left = kernlet_wait(kKernletBallot, kl_mask, 1); kl_left;
       kl_left &= kl_left - 1) {
    const unsigned kl_source = __builtin_ctz(kl_left);
    const KlT kl_next = kl_shuffle(kl_mask, kl_value, kl_source);
    if (kl_source >= kl_end) continue;
    kl_none = kl_first ? kl_next : static_cast<KlT>(kl_op(kl_none, kl_next));
    kl_first = false;
  }
  return kl_none;
}

}  // namespace kernlet_host

inline void __syncwarp(unsigned kl_mask = ~0U) {
  kernlet_host::kernlet_wait(kKernletSyncWarp, kl_mask, 0);
}

inline unsigned __activemask(unsigned kl_line = __builtin_LINE()) {
  return kernlet_host::kernlet_wait(kKernletActiveMask, 0, kl_line);
}

inline unsigned __ballot_sync(unsigned kl_mask, int kl_p) {
  return kernlet_host::kernlet_wait(kKernletBallot, kl_mask, kl_p != 0);
}
inline int __any_sync(unsigned kl_mask, int kl_p) { return __ballot_sync(kl_mask, kl_p) != 0; }
inline int __all_sync(unsigned kl_mask, int kl_p) { return __ballot_sync(kl_mask, !kl_p) == 0; }

template <class KlT>
unsigned __match_any_sync(unsigned kl_mask, KlT kl_value) {
  return kernlet_host::kl_match(kl_mask, kl_value);
}
template <class KlT>
unsigned __match_all_sync(unsigned kl_mask, KlT kl_value, int* kl_all) {
  const unsigned long long kl_result = kernlet_host::kl_match(kl_mask, kl_value);
  *kl_all = kl_result >> 32 == static_cast<unsigned>(kl_result);
  return *kl_all ? static_cast<unsigned>(kl_result) : 0;
}

// A lane that would read outside its group of `width` keeps its own value. Only xor may read from
// an earlier group.
#define KERNLET_SHUFFLE(kl_name, kl_source, kl_allowed)                                  \
  template <class KlT>                                                                   \
  KlT kl_name(unsigned kl_mask, KlT kl_value, int kl_given, int kl_width = 32) {         \
    const int kl_own = kernlet_host::kl_lane(), kl_start = kl_own & -kl_width;           \
    const int kl_n = kl_given & 31, kl_from = kl_source;                                 \
    return kernlet_host::kl_shuffle(kl_mask, kl_value, (kl_allowed) ? kl_from : kl_own); \
  }
KERNLET_SHUFFLE(__shfl_sync, kl_start + (kl_n & (kl_width - 1)), true)
KERNLET_SHUFFLE(__shfl_up_sync, kl_own - kl_n, kl_from >= kl_start)
KERNLET_SHUFFLE(__shfl_down_sync, kl_own + kl_n, kl_from < kl_start + kl_width)
KERNLET_SHUFFLE(__shfl_xor_sync, kl_own ^ kl_n, kl_from < kl_start + kl_width)
#undef KERNLET_SHUFFLE

#define KERNLET_REDUCE(kl_name, kl_result)                                                         \
  template <class KlT>                                                                             \
  KlT __reduce_##kl_name##_sync(unsigned kl_mask, KlT kl_value) {                                  \
    return kernlet_host::kl_fold(kl_mask, kl_value, [](KlT kl_a, KlT kl_b) { return kl_result; }); \
  }
KERNLET_REDUCE(add, kl_a + kl_b)
KERNLET_REDUCE(min, kl_a < kl_b ? kl_a : kl_b)
KERNLET_REDUCE(max, kl_a < kl_b ? kl_b : kl_a)
KERNLET_REDUCE(and, (kl_a & kl_b))
KERNLET_REDUCE(or, kl_a | kl_b)
KERNLET_REDUCE(xor, kl_a ^ kl_b)
#undef KERNLET_REDUCE
