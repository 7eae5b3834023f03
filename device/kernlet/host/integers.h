// Integer functions and bit intrinsics. The host compiler is told that signed overflow wraps.
#pragma once

// A signed value beside an unsigned one counts as unsigned, as in CUDA.
#define KERNLET_MIN_MAX(KlR, KlA, KlB)                                    \
  constexpr KlR min(KlA kl_a, KlB kl_b) {                                 \
    return static_cast<KlR>(kl_a) < static_cast<KlR>(kl_b) ? kl_a : kl_b; \
  }                                                                       \
  constexpr KlR max(KlA kl_a, KlB kl_b) {                                 \
    return static_cast<KlR>(kl_a) < static_cast<KlR>(kl_b) ? kl_b : kl_a; \
  }
#define KERNLET_MIN_MAX_OF(KlT)                    \
  KERNLET_MIN_MAX(KlT, KlT, KlT)                   \
  KERNLET_MIN_MAX(unsigned KlT, unsigned KlT, KlT) \
  KERNLET_MIN_MAX(unsigned KlT, KlT, unsigned KlT) \
  KERNLET_MIN_MAX(unsigned KlT, unsigned KlT, unsigned KlT)
KERNLET_MIN_MAX_OF(int)
KERNLET_MIN_MAX_OF(long)
KERNLET_MIN_MAX_OF(long long)
#undef KERNLET_MIN_MAX_OF
#undef KERNLET_MIN_MAX

inline unsigned umin(unsigned kl_a, unsigned kl_b) { return min(kl_a, kl_b); }
inline unsigned umax(unsigned kl_a, unsigned kl_b) { return max(kl_a, kl_b); }
inline long long llmin(long long kl_a, long long kl_b) { return min(kl_a, kl_b); }
inline long long llmax(long long kl_a, long long kl_b) { return max(kl_a, kl_b); }

inline int __popc(unsigned kl_x) { return __builtin_popcount(kl_x); }
inline int __popcll(unsigned long long kl_x) { return __builtin_popcountll(kl_x); }
inline int __clz(int kl_x) { return kl_x ? __builtin_clz(kl_x) : 32; }
inline int __clzll(long long kl_x) { return kl_x ? __builtin_clzll(kl_x) : 64; }
inline int __ffs(int kl_x) { return __builtin_ffs(kl_x); }
inline int __ffsll(long long kl_x) { return __builtin_ffsll(kl_x); }

inline unsigned long long __brevll(unsigned long long kl_x) {
  kl_x = (kl_x & 0x5555555555555555) << 1 | (kl_x >> 1 & 0x5555555555555555);
  kl_x = (kl_x & 0x3333333333333333) << 2 | (kl_x >> 2 & 0x3333333333333333);
  return __builtin_bswap64((kl_x & 0x0f0f0f0f0f0f0f0f) << 4 | (kl_x >> 4 & 0x0f0f0f0f0f0f0f0f));
}
inline unsigned __brev(unsigned kl_x) { return __brevll(kl_x) >> 32; }

namespace kernlet_host {
inline unsigned long long kl_pair(unsigned kl_low, unsigned kl_high) {
  return (0ULL + kl_high) << 32 | kl_low;
}
}  // namespace kernlet_host

inline unsigned __byte_perm(unsigned kl_x, unsigned kl_y, unsigned kl_s) {
  unsigned kl_r = 0;
  for (int kl_i = 0; kl_i < 4; ++kl_i) {
    kl_r |= (kernlet_host::kl_pair(kl_x, kl_y) >> 8 * (kl_s >> 4 * kl_i & 7) & 0xff) << 8 * kl_i;
  }
  return kl_r;
}
inline unsigned __funnelshift_lc(unsigned kl_low, unsigned kl_high, unsigned kl_n) {
  return kernlet_host::kl_pair(kl_low, kl_high) << min(kl_n, 32U) >> 32;
}
inline unsigned __funnelshift_rc(unsigned kl_low, unsigned kl_high, unsigned kl_n) {
  return kernlet_host::kl_pair(kl_low, kl_high) >> min(kl_n, 32U);
}
inline unsigned __funnelshift_l(unsigned kl_low, unsigned kl_high, unsigned kl_n) {
  return __funnelshift_lc(kl_low, kl_high, kl_n & 31);
}
inline unsigned __funnelshift_r(unsigned kl_low, unsigned kl_high, unsigned kl_n) {
  return __funnelshift_rc(kl_low, kl_high, kl_n & 31);
}

inline int __mulhi(int kl_a, int kl_b) { return 1LL * kl_a * kl_b >> 32; }
inline unsigned __umulhi(unsigned kl_a, unsigned kl_b) { return 1ULL * kl_a * kl_b >> 32; }
inline long long __mul64hi(long long kl_a, long long kl_b) { return __int128{kl_a} * kl_b >> 64; }
inline unsigned long long __umul64hi(unsigned long long kl_a, unsigned long long kl_b) {
  return __uint128_t{kl_a} * kl_b >> 64;
}
inline int __mul24(int kl_a, int kl_b) { return (kl_a << 8 >> 8) * (kl_b << 8 >> 8); }
inline unsigned __umul24(unsigned kl_a, unsigned kl_b) {
  return (kl_a & 0xffffff) * (kl_b & 0xffffff);
}
inline int __hadd(int kl_a, int kl_b) { return (0LL + kl_a + kl_b) >> 1; }
inline int __rhadd(int kl_a, int kl_b) { return (1LL + kl_a + kl_b) >> 1; }
inline unsigned __uhadd(unsigned kl_a, unsigned kl_b) { return (0ULL + kl_a + kl_b) >> 1; }
inline unsigned __urhadd(unsigned kl_a, unsigned kl_b) { return (1ULL + kl_a + kl_b) >> 1; }
inline unsigned __sad(int kl_a, int kl_b, unsigned kl_c) {
  return max(kl_a, kl_b) - min(kl_a, kl_b) + kl_c;
}
inline unsigned __usad(unsigned kl_a, unsigned kl_b, unsigned kl_c) {
  return max(kl_a, kl_b) - min(kl_a, kl_b) + kl_c;
}

inline int __dp4a(int kl_a, int kl_b, int kl_c) {
  for (int kl_n = 0; kl_n < 32; kl_n += 8) kl_c += int8_t(kl_a >> kl_n) * int8_t(kl_b >> kl_n);
  return kl_c;
}
inline unsigned __dp4a(unsigned kl_a, unsigned kl_b, unsigned kl_c) {
  for (int kl_n = 0; kl_n < 32; kl_n += 8) kl_c += uint8_t(kl_a >> kl_n) * uint8_t(kl_b >> kl_n);
  return kl_c;
}
