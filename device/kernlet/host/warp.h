// Shuffles, votes and reductions within a warp.
#pragma once

namespace kernlet_host {

/// CUDA has these functions for int and wider, so narrower integers are promoted.
template <class KlT>
auto kl_promote(KlT kl_value) {
  if constexpr (std::is_integral_v<KlT>) {
    return +kl_value;
  } else {
    return kl_value;
  }
}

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

// Lanes count as together when they came by the same calls. A library that has this symbol is
// compiled again without optimisation, so that the frames say which those were.
extern "C" [[gnu::noipa]] inline unsigned kernlet_active_mask() {
  // The outer calls go in the high bits, so an earlier place in the kernel has a smaller number.
  unsigned long long kl_path = 0;
  for (auto** kl_frame = static_cast<void**>(__builtin_frame_address(0));
       kl_frame != kernlet_host::kl_first_frame; kl_frame = static_cast<void**>(kl_frame[0])) {
    kl_path = (kl_path >> 20 ^ kl_path * 0x9e3779b97f4a7c15 >> 44) |
              reinterpret_cast<uintptr_t>(kl_frame[1]) << 44;
  }
  return kernlet_host::kernlet_wait(kKernletActiveMask, 0, kl_path);
}
inline unsigned __activemask() { return kernlet_active_mask(); }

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
#define KERNLET_SHUFFLE(kl_name, kl_source, kl_allowed)                           \
  template <class KlT>                                                            \
  auto kl_name(unsigned kl_mask, KlT kl_value, int kl_given, int kl_width = 32) { \
    const int kl_own = kernlet_host::kl_lane(), kl_start = kl_own & -kl_width;    \
    const int kl_n = kl_given & 31, kl_from = kl_source;                          \
    return kernlet_host::kl_shuffle(kl_mask, kernlet_host::kl_promote(kl_value),  \
                                    (kl_allowed) ? kl_from : kl_own);             \
  }
KERNLET_SHUFFLE(__shfl_sync, kl_start + (kl_n & (kl_width - 1)), true)
KERNLET_SHUFFLE(__shfl_up_sync, kl_own - kl_n, kl_from >= kl_start)
KERNLET_SHUFFLE(__shfl_down_sync, kl_own + kl_n, kl_from < kl_start + kl_width)
KERNLET_SHUFFLE(__shfl_xor_sync, kl_own ^ kl_n, kl_from < kl_start + kl_width)
#undef KERNLET_SHUFFLE

#define KERNLET_REDUCE(kl_name, kl_result)                                        \
  template <class KlT>                                                            \
  auto __reduce_##kl_name##_sync(unsigned kl_mask, KlT kl_value) {                \
    return kernlet_host::kl_fold(kl_mask, +kl_value,                              \
                                 [](auto kl_a, auto kl_b) { return kl_result; }); \
  }
KERNLET_REDUCE(add, kl_a + kl_b)
KERNLET_REDUCE(min, kl_a < kl_b ? kl_a : kl_b)
KERNLET_REDUCE(max, kl_a < kl_b ? kl_b : kl_a)
KERNLET_REDUCE(and, (kl_a & kl_b))
KERNLET_REDUCE(or, kl_a | kl_b)
KERNLET_REDUCE(xor, kl_a ^ kl_b)
#undef KERNLET_REDUCE
