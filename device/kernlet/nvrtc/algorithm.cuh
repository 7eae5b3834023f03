// <algorithm> for NVRTC: the functions that kernels use. CUDA 13.0 has no <cuda/std/algorithm>.
#pragma once

#if __has_include(<cuda/std/algorithm>)
#include <cuda/std/algorithm>
#else
#include <cuda/std/__algorithm/clamp.h>
#include <cuda/std/__algorithm/max.h>
#include <cuda/std/__algorithm/min.h>
#endif
#include <utility>
