#include <kernlet/view.cuh>

using kernlet::View;

// c = a @ b in tiles of 16 by 16, summed in float. The arrays may have any strides.
template <class T>
__global__ void __launch_bounds__(256)
    matmul(View<const T, 2> a, View<const T, 2> b, View<float, 2> c) {
  __shared__ float a_tile[16][16], b_tile[16][16];
  int x = threadIdx.x, y = threadIdx.y;
  int row = blockIdx.y * 16 + y, column = blockIdx.x * 16 + x;
  float sum = 0;
  for (int k = 0; k < a.size(1); k += 16) {
    a_tile[y][x] = row < a.size(0) && k + x < a.size(1) ? float(a(row, k + x)) : 0.0f;
    b_tile[y][x] = k + y < b.size(0) && column < b.size(1) ? float(b(k + y, column)) : 0.0f;
    __syncthreads();
    for (int i = 0; i < 16; ++i) sum += a_tile[y][i] * b_tile[i][x];
    __syncthreads();
  }
  if (row < c.size(0) && column < c.size(1)) c(row, column) = sum;
}
