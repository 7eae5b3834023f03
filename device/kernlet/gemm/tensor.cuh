// Addresses in a TensorArg.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <kernlet/gemm/abi.h>

namespace kernlet::gemm {

using Index = long long;

struct Coord {
  Index batch, row, column;
};

template <class T>
__device__ inline T* address(const TensorArg& tensor, const Coord& place) {
  return static_cast<T*>(tensor.data) + place.batch * tensor.strides[0] +
         place.row * tensor.strides[1] + place.column * tensor.strides[2];
}

template <class T>
__device__ inline float read(const TensorArg& tensor, const Coord& place) {
  return static_cast<float>(*address<const T>(tensor, place));
}

}  // namespace kernlet::gemm
