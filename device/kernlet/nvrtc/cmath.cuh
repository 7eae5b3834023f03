// <cmath> and <math.h> for NVRTC, which has the functions built in but not their std:: names or the
// macros. <cuda/std/cmath> would make sqrt(x) ambiguous after "using namespace std".
#pragma once

#include <kernlet/nvrtc/math_macros.cuh>

// An integer argument counts as a double, as the standard says; the built-in overloads alone would
// be ambiguous. No NVRTC header declares an integral trait, hence the remainder operator.
#define KERNLET_BOTH(kl_f) \
  namespace std {          \
  using ::kl_f;            \
  using ::kl_f##f;         \
  }
#define KERNLET_UNARY(kl_f)                         \
  KERNLET_BOTH(kl_f)                                \
  namespace std {                                   \
  template <class KlT, class = decltype(KlT() % 2)> \
  __device__ auto kl_f(KlT kl_x) {                  \
    return ::kl_f(static_cast<double>(kl_x));       \
  }                                                 \
  }

// clang-format off
KERNLET_UNARY(acos) KERNLET_UNARY(acosh) KERNLET_UNARY(asin) KERNLET_UNARY(asinh)
KERNLET_UNARY(atan) KERNLET_UNARY(atanh) KERNLET_UNARY(cbrt) KERNLET_UNARY(ceil)
KERNLET_UNARY(cos) KERNLET_UNARY(cosh) KERNLET_UNARY(erf) KERNLET_UNARY(erfc)
KERNLET_UNARY(exp) KERNLET_UNARY(exp2) KERNLET_UNARY(expm1) KERNLET_UNARY(fabs)
KERNLET_UNARY(floor) KERNLET_UNARY(ilogb) KERNLET_UNARY(lgamma) KERNLET_UNARY(llrint)
KERNLET_UNARY(llround) KERNLET_UNARY(log) KERNLET_UNARY(log10) KERNLET_UNARY(log1p)
KERNLET_UNARY(log2) KERNLET_UNARY(logb) KERNLET_UNARY(lrint) KERNLET_UNARY(lround)
KERNLET_UNARY(nearbyint) KERNLET_UNARY(rint) KERNLET_UNARY(round) KERNLET_UNARY(sin)
KERNLET_UNARY(sinh) KERNLET_UNARY(sqrt) KERNLET_UNARY(tan) KERNLET_UNARY(tanh)
KERNLET_UNARY(tgamma) KERNLET_UNARY(trunc)
KERNLET_BOTH(atan2) KERNLET_BOTH(copysign) KERNLET_BOTH(fdim) KERNLET_BOTH(fma)
KERNLET_BOTH(fmax) KERNLET_BOTH(fmin) KERNLET_BOTH(fmod) KERNLET_BOTH(frexp)
KERNLET_BOTH(hypot) KERNLET_BOTH(ldexp) KERNLET_BOTH(modf) KERNLET_BOTH(nan)
KERNLET_BOTH(nextafter) KERNLET_BOTH(pow) KERNLET_BOTH(remainder) KERNLET_BOTH(remquo)
KERNLET_BOTH(scalbln) KERNLET_BOTH(scalbn)
#undef KERNLET_UNARY
#undef KERNLET_BOTH

namespace std {
using ::abs, ::isfinite, ::isinf, ::isnan, ::signbit;
}
// clang-format on
