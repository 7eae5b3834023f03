// cuda_fp8.h. It comes at the end of halves.h.
#pragma once

enum __nv_fp8_interpretation_t { __NV_E4M3, __NV_E5M2 };
enum __nv_saturation_t { __NV_NOSAT, __NV_SATFINITE };
using __nv_fp8_storage_t = unsigned char;
using __nv_fp8x2_storage_t = unsigned short;
using __nv_fp8x4_storage_t = unsigned;

inline __nv_fp8_storage_t __nv_cvt_double_to_fp8(double kl_x, __nv_saturation_t kl_saturation,
                                                 __nv_fp8_interpretation_t kl_kind) {
  const double kl_largest = kl_kind == __NV_E4M3 ? 448 : 57344;
  if (kl_x != kl_x) return 0x7f;
  if (kl_saturation == __NV_SATFINITE && fabs(kl_x) > kl_largest) kl_x = copysign(kl_largest, kl_x);
  const unsigned kl_code = kl_kind == __NV_E4M3 ? kernlet::detail::kFloat8E4M3FN.encode(kl_x)
                                                : kernlet::detail::kFloat8E5M2.encode(kl_x);
  return kl_code;
}

inline __half_raw __nv_cvt_fp8_to_halfraw(__nv_fp8_storage_t kl_code,
                                          __nv_fp8_interpretation_t kl_kind) {
  const float kl_x = kl_kind == __NV_E4M3 ? kernlet::detail::kFloat8E4M3FN.decode(kl_code)
                                          : kernlet::detail::kFloat8E5M2.decode(kl_code);
  return {kl_x != kl_x ? static_cast<unsigned short>(0x7fff) : __half(kl_x).kl_code};
}

inline __half2_raw __nv_cvt_fp8x2_to_halfraw2(__nv_fp8x2_storage_t kl_codes,
                                              __nv_fp8_interpretation_t kl_kind) {
  return {__nv_cvt_fp8_to_halfraw(kl_codes & 0xff, kl_kind).x,
          __nv_cvt_fp8_to_halfraw(kl_codes >> 8, kl_kind).x};
}

// `KlAs` and `KlAs2` are the types whose values the arguments hold.
#define KERNLET_TO_FP8(kl_one, KlOne, KlAs)                                                 \
  inline __nv_fp8_storage_t __nv_cvt_##kl_one##_to_fp8(KlOne kl_x, __nv_saturation_t kl_s,  \
                                                       __nv_fp8_interpretation_t kl_kind) { \
    return __nv_cvt_double_to_fp8(float(KlAs(kl_x)), kl_s, kl_kind);                        \
  }
#define KERNLET_TO_FP8X2(kl_two, KlTwo, KlAs2)                                                  \
  inline __nv_fp8x2_storage_t __nv_cvt_##kl_two##_to_fp8x2(KlTwo kl_v, __nv_saturation_t kl_s,  \
                                                           __nv_fp8_interpretation_t kl_kind) { \
    const KlAs2 kl_pair = kl_v;                                                                 \
    return __nv_cvt_double_to_fp8(kl_pair.x, kl_s, kl_kind) |                                   \
           __nv_cvt_double_to_fp8(kl_pair.y, kl_s, kl_kind) << 8;                               \
  }
KERNLET_TO_FP8(float, float, float)
KERNLET_TO_FP8(halfraw, __half_raw, __half)
KERNLET_TO_FP8(bfloat16raw, __nv_bfloat16_raw, __nv_bfloat16)
KERNLET_TO_FP8X2(float2, float2, float2)
KERNLET_TO_FP8X2(double2, double2, double2)
KERNLET_TO_FP8X2(halfraw2, __half2_raw, __half2)
KERNLET_TO_FP8X2(bfloat16raw2, __nv_bfloat162_raw, __nv_bfloat162)
#undef KERNLET_TO_FP8X2
#undef KERNLET_TO_FP8

// The types saturate at their largest finite value.
#define KERNLET_FP8(kl_name, kl_kind)                                                              \
  struct __nv_fp8_##kl_name {                                                                      \
    __nv_fp8_##kl_name() = default;                                                                \
    explicit __nv_fp8_##kl_name(double kl_x)                                                       \
        : __x(__nv_cvt_double_to_fp8(kl_x, __NV_SATFINITE, kl_kind)) {}                            \
    explicit operator __half() const { return __nv_cvt_fp8_to_halfraw(__x, kl_kind); }             \
    explicit operator float() const { return operator __half(); }                                  \
    explicit operator double() const { return float(*this); }                                      \
    explicit operator __nv_bfloat16() const { return float(*this); }                               \
    __nv_fp8_storage_t __x;                                                                        \
  };                                                                                               \
  struct __nv_fp8x2_##kl_name {                                                                    \
    __nv_fp8x2_##kl_name() = default;                                                              \
    template <class KlPair, class = decltype(KlPair::y)>                                           \
    explicit __nv_fp8x2_##kl_name(KlPair kl_v)                                                     \
        : __x(__nv_cvt_double2_to_fp8x2({kl_v.x, kl_v.y}, __NV_SATFINITE, kl_kind)) {}             \
    explicit operator __half2() const { return __nv_cvt_fp8x2_to_halfraw2(__x, kl_kind); }         \
    explicit operator float2() const { return __half22float2(operator __half2()); }                \
    __nv_fp8x2_storage_t __x;                                                                      \
  };                                                                                               \
  struct __nv_fp8x4_##kl_name {                                                                    \
    __nv_fp8x4_##kl_name() = default;                                                              \
    template <class KlPair, class = decltype(KlPair::y)>                                           \
    explicit __nv_fp8x4_##kl_name(KlPair kl_low, KlPair kl_high)                                   \
        : __x(__nv_fp8x2_##kl_name(kl_low).__x | (0U + __nv_fp8x2_##kl_name(kl_high).__x) << 16) { \
    }                                                                                              \
    template <class KlFour, class = decltype(KlFour::w)>                                           \
    explicit __nv_fp8x4_##kl_name(KlFour kl_v)                                                     \
        : __nv_fp8x4_##kl_name(double2{kl_v.x, kl_v.y}, double2{kl_v.z, kl_v.w}) {}                \
    explicit operator float4() const {                                                             \
      const __half2 kl_low = __nv_cvt_fp8x2_to_halfraw2(__x & 0xffff, kl_kind);                    \
      const __half2 kl_high = __nv_cvt_fp8x2_to_halfraw2(__x >> 16, kl_kind);                      \
      return {kl_low.x, kl_low.y, kl_high.x, kl_high.y};                                           \
    }                                                                                              \
    __nv_fp8x4_storage_t __x;                                                                      \
  };
KERNLET_FP8(e4m3, __NV_E4M3)
KERNLET_FP8(e5m2, __NV_E5M2)
#undef KERNLET_FP8
