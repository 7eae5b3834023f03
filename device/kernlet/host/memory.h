// Atomics, fences, and loads and stores with cache hints.
#pragma once

namespace kernlet_host {

template <class KlT>
struct KlSame {
  using KlType = KlT;
};

/// Replaces the value with kl_next(value), and gives the old one.
template <class KlT, class KlNext>
[[gnu::always_inline]] inline KlT kl_update(KlT* kl_at, KlNext kl_next) {
  KlT kl_old;
  __atomic_load(kl_at, &kl_old, __ATOMIC_RELAXED);
  KlT kl_new = kl_next(kl_old);
  while (!__atomic_compare_exchange(kl_at, &kl_old, &kl_new, true, __ATOMIC_SEQ_CST,
                                    __ATOMIC_RELAXED)) {
    kl_new = kl_next(kl_old);
  }
  return kl_old;
}

}  // namespace kernlet_host

// They are templates, so a source's own atomicMax(float*, float) takes precedence.
#define KERNLET_ATOMIC_AS(kl_name, kl_result)                                                      \
  template <class KlT>                                                                             \
  [[gnu::always_inline]] inline KlT kl_name(KlT* kl_at,                                            \
                                            typename kernlet_host::KlSame<KlT>::KlType kl_v) {     \
    return kernlet_host::kl_update(kl_at,                                                          \
                                   [&]([[maybe_unused]] KlT kl_old) -> KlT { return kl_result; }); \
  }
#define KERNLET_ATOMIC(kl_name, kl_result)      \
  KERNLET_ATOMIC_AS(kl_name, kl_result)         \
  KERNLET_ATOMIC_AS(kl_name##_block, kl_result) \
  KERNLET_ATOMIC_AS(kl_name##_system, kl_result)
KERNLET_ATOMIC(atomicAdd, kl_old + kl_v)
KERNLET_ATOMIC(atomicSub, kl_old - kl_v)
// It may hand over a lock, so checking must see it as a fence.
KERNLET_ATOMIC(atomicExch, (__atomic_signal_fence(__ATOMIC_SEQ_CST), kl_v))
KERNLET_ATOMIC(atomicMin, kl_v < kl_old ? kl_v : kl_old)
KERNLET_ATOMIC(atomicMax, kl_old < kl_v ? kl_v : kl_old)
KERNLET_ATOMIC(atomicInc, kl_old >= kl_v ? 0 : kl_old + 1)
KERNLET_ATOMIC(atomicDec, kl_old == 0 || kl_old > kl_v ? kl_v : kl_old - 1)
KERNLET_ATOMIC(atomicAnd, (kl_old & kl_v))
KERNLET_ATOMIC(atomicOr, kl_old | kl_v)
KERNLET_ATOMIC(atomicXor, kl_old ^ kl_v)
#undef KERNLET_ATOMIC
#undef KERNLET_ATOMIC_AS

template <class KlT>
[[gnu::always_inline]] inline KlT atomicCAS(KlT* kl_at,
                                            typename kernlet_host::KlSame<KlT>::KlType kl_expected,
                                            typename kernlet_host::KlSame<KlT>::KlType kl_v) {
  __atomic_compare_exchange(kl_at, &kl_expected, &kl_v, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
  return kl_expected;
}
#define atomicCAS_block atomicCAS
#define atomicCAS_system atomicCAS

inline void __threadfence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
inline void __threadfence_block() { __atomic_signal_fence(__ATOMIC_SEQ_CST); }
inline void __threadfence_system() { __threadfence(); }
inline void __nanosleep(unsigned) { __threadfence_block(); }

template <class KlT>
KlT __ldg(const KlT* kl_at) {
  return *kl_at;
}
// These may be polling what another block writes.
template <class KlT>
KlT __ldcg(const KlT* kl_at) {
  __threadfence_block();
  return *kl_at;
}
template <class KlT>
void __stcg(KlT* kl_at, typename kernlet_host::KlSame<KlT>::KlType kl_v) {
  *kl_at = kl_v;
}
#define __ldca __ldg
#define __ldcs __ldg
#define __ldlu __ldg
#define __ldcv __ldcg
#define __stwb __stcg
#define __stcs __stcg
#define __stwt __stcg
