// The types of CUDA's host API, for the structs and prototypes that a file shares with its kernels.
#pragma once

#if __has_include(<builtin_types.h>)
#include <builtin_types.h>
#include <library_types.h>
#else
using cudaStream_t = struct CUstream_st*;
using cudaEvent_t = struct CUevent_st*;
using cudaArray_t = struct cudaArray*;
using cudaTextureObject_t = unsigned long long;
using cudaSurfaceObject_t = unsigned long long;
using cudaError_t = enum cudaError { cudaSuccess };
#endif
