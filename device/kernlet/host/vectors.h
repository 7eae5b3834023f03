// float4 and its kin, with the GPU's sizes and alignments.
#pragma once

#define KERNLET_VECTORS(kl_name, KlT)                                                      \
  struct kl_name##1 { KlT x; };                                                            \
  struct __align__(2 * sizeof(KlT)) kl_name##2 { KlT x, y; };                              \
  struct kl_name##3 { KlT x, y, z; };                                                      \
  struct __align__(sizeof(KlT) < 4 ? 4 * sizeof(KlT) : 16) kl_name##4 { KlT x, y, z, w; }; \
  constexpr kl_name##1 make_##kl_name##1(KlT kl_x) { return {kl_x}; }                      \
  constexpr kl_name##2 make_##kl_name##2(KlT kl_x, KlT kl_y) { return {kl_x, kl_y}; }      \
  constexpr kl_name##3 make_##kl_name##3(KlT kl_x, KlT kl_y, KlT kl_z) {                   \
    return {kl_x, kl_y, kl_z};                                                             \
  }                                                                                        \
  constexpr kl_name##4 make_##kl_name##4(KlT kl_x, KlT kl_y, KlT kl_z, KlT kl_w) {         \
    return {kl_x, kl_y, kl_z, kl_w};                                                       \
  }

KERNLET_VECTORS(char, signed char)
KERNLET_VECTORS(uchar, unsigned char)
KERNLET_VECTORS(short, short)
KERNLET_VECTORS(ushort, unsigned short)
KERNLET_VECTORS(int, int)
KERNLET_VECTORS(uint, unsigned)
KERNLET_VECTORS(long, long)
KERNLET_VECTORS(ulong, unsigned long)
KERNLET_VECTORS(longlong, long long)
KERNLET_VECTORS(ulonglong, unsigned long long)
KERNLET_VECTORS(float, float)
KERNLET_VECTORS(double, double)
#undef KERNLET_VECTORS

// CUDA 13 puts the alignment of the widest in their names.
#define KERNLET_ALIGNED(kl_name, KlT, kl_alignment)                          \
  struct __align__(kl_alignment) kl_name {                                   \
    KlT x, y, z, w;                                                          \
  };                                                                         \
  constexpr kl_name make_##kl_name(KlT kl_x, KlT kl_y, KlT kl_z, KlT kl_w) { \
    return {kl_x, kl_y, kl_z, kl_w};                                         \
  }
#define KERNLET_WIDEST(kl_name, KlT)       \
  KERNLET_ALIGNED(kl_name##4_16a, KlT, 16) \
  KERNLET_ALIGNED(kl_name##4_32a, KlT, 32)
KERNLET_WIDEST(long, long)
KERNLET_WIDEST(ulong, unsigned long)
KERNLET_WIDEST(longlong, long long)
KERNLET_WIDEST(ulonglong, unsigned long long)
KERNLET_WIDEST(double, double)
#undef KERNLET_WIDEST
#undef KERNLET_ALIGNED

struct dim3 {
  constexpr dim3(unsigned kl_x = 1, unsigned kl_y = 1, unsigned kl_z = 1)
      : x(kl_x), y(kl_y), z(kl_z) {}
  constexpr dim3(uint3 kl_v) : dim3(kl_v.x, kl_v.y, kl_v.z) {}
  constexpr operator uint3() const { return {x, y, z}; }

  unsigned x, y, z;
};
