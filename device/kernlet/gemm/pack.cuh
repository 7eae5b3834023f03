// Copies an operand into the form that every tensor-core kernel takes.
#pragma once

#include <kernlet/gemm/tensor.cuh>

namespace kernlet::gemm {

/// Both are (batch, M or N, K). `to` is dense along K, and is filled with zeros past the end of
/// `from`. A block of 256 threads takes 64 by 64 items, and turns them in shared memory if it must.
template <class From, class To>
__global__ void __launch_bounds__(256) pack(TensorArg from, TensorArg to) {
  __shared__ To tile[64][64 + 4 / sizeof(To)];
  const Index down = (to.sizes[1] + 63) / 64;
  const Index across = (to.sizes[2] + 63) / 64;
  const bool along_k = from.strides[2] == 1;
  const int near = threadIdx.x % 64;
  for (Index index = blockIdx.x; index < to.sizes[0] * down * across; index += gridDim.x) {
    const Coord origin{index / (down * across), index / across % down * 64, index % across * 64};
#pragma unroll
    for (int step = 0; step < 16; ++step) {
      const int far = threadIdx.x / 64 + 4 * step;
      const int row = along_k ? far : near;
      const int column = along_k ? near : far;
      const Coord place{origin.batch, origin.row + row, origin.column + column};
      const bool inside = place.row < from.sizes[1] && place.column < from.sizes[2];
      tile[row][column] = inside ? To(*address<const From>(from, place)) : To(0.0F);
    }
    __syncthreads();
#pragma unroll
    for (int step = 0; step < 16; ++step) {
      const int row = threadIdx.x / 64 + 4 * step;
      const Coord place{origin.batch, origin.row + row, origin.column + near};
      if (place.row < to.sizes[1] && place.column < to.sizes[2])
        *address<To>(to, place) = tile[row][near];
    }
    __syncthreads();
  }
}

}  // namespace kernlet::gemm
