// <complex> for NVRTC, from libcu++.
#pragma once

#include <cmath>
#include <cuda/std/complex>

// <cmath> declares these names in std, which hides libcu++'s overloads for complex numbers.
// These are less specialised than those, so an unqualified call that finds both is not ambiguous.
#define KERNLET_FORWARD(kl_f)                                             \
  template <class KlZ, class... KlRest, class = typename KlZ::value_type> \
  __device__ auto kl_f(KlZ kl_z, KlRest... kl_rest) {                     \
    return ::cuda::std::kl_f(kl_z, kl_rest...);                           \
  }

// clang-format off
namespace std {
using ::cuda::std::arg, ::cuda::std::complex, ::cuda::std::conj, ::cuda::std::imag,
    ::cuda::std::norm, ::cuda::std::polar, ::cuda::std::real;
KERNLET_FORWARD(abs) KERNLET_FORWARD(cos) KERNLET_FORWARD(cosh) KERNLET_FORWARD(exp)
KERNLET_FORWARD(log) KERNLET_FORWARD(pow) KERNLET_FORWARD(sin) KERNLET_FORWARD(sinh)
KERNLET_FORWARD(sqrt) KERNLET_FORWARD(tan) KERNLET_FORWARD(tanh)
}
// clang-format on
#undef KERNLET_FORWARD
