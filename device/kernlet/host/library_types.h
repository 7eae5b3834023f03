// What kernels take from the headers of cuBLAS and cuFFT.
#pragma once

#include <cuda_fp16.h>
#if __has_include(<builtin_types.h>)
#include <cuComplex.h>
#endif

using cufftReal = float;
using cufftDoubleReal = double;
using cufftComplex = float2;
using cufftDoubleComplex = double2;
