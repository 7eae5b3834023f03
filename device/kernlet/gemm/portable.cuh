// A GEMM with no barrier and no special instruction, so it runs on any GPU and on the CPU.
#pragma once

#include <kernlet/gemm/epilogue/epilogue.cuh>

namespace kernlet::gemm {

/// A block of 16 by 16 threads takes 64 by 64 items at a time, and each thread 4 by 4 of them.
template <class A, class B, class Fused>
__global__ void __launch_bounds__(256) KERNLET_KERNEL_NAME(TensorArg a, TensorArg b, Fused fused) {
  const Index rows = fused.out.sizes[1];
  const Index columns = fused.out.sizes[2];
  const Index down = (rows + 63) / 64;
  const Index across = (columns + 63) / 64;
  for (Index tile = blockIdx.x; tile < fused.out.sizes[0] * down * across; tile += gridDim.x) {
    const Coord first{tile / (down * across), tile / across % down * 64 + threadIdx.x / 16,
                      tile % across * 64 + threadIdx.x % 16};
    if (first.row >= rows || first.column >= columns) continue;
    // Past an edge it repeats the first row or column, and drops the result.
    const A* from_a[4];
    const B* from_b[4];
    for (int i = 0; i < 4; ++i) {
      const Index row = first.row + 16 * i;
      const Index column = first.column + 16 * i;
      from_a[i] = address<const A>(a, {first.batch, row < rows ? row : first.row, 0});
      from_b[i] = address<const B>(b, {first.batch, 0, column < columns ? column : first.column});
    }
    float accumulators[4][4] = {};
    for (Index k = 0; k < a.sizes[2]; ++k) {
      float x[4];
      float y[4];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        x[i] = static_cast<float>(from_a[i][k * a.strides[2]]);
        y[i] = static_cast<float>(from_b[i][k * b.strides[1]]);
      }
#pragma unroll
      for (int i = 0; i < 16; ++i) accumulators[i / 4][i % 4] += x[i / 4] * y[i % 4];
    }
#pragma unroll 1
    for (int i = 0; i < 16; ++i)
      fused.apply_and_store({first.batch, first.row + i / 4 * 16, first.column + i % 4 * 16},
                            accumulators[i / 4][i % 4]);
  }
}

}  // namespace kernlet::gemm
