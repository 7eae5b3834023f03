__constant__ float weights[3][3] = {
    {0.05f, 0.1f, 0.15f}, {0.2f, -1.0f, 0.1f}, {0.25f, 0.1f, 0.05f}};

// A 3 by 3 stencil, with zeros outside. The block is 16 by 16, and loads a halo around its tile.
__global__ void stencil(const float* x, float* y, int rows, int columns) {
  __shared__ float tile[18][18];
  int top = blockIdx.y * 16, left = blockIdx.x * 16;
  for (int i = threadIdx.y * 16 + threadIdx.x; i < 18 * 18; i += 256) {
    int row = top + i / 18 - 1, column = left + i % 18 - 1;
    bool inside = row >= 0 && row < rows && column >= 0 && column < columns;
    tile[i / 18][i % 18] = inside ? x[row * columns + column] : 0.0f;
  }
  __syncthreads();
  int row = top + threadIdx.y, column = left + threadIdx.x;
  if (row >= rows || column >= columns) return;
  float sum = 0;
  for (int j = 0; j < 3; ++j) {
    for (int i = 0; i < 3; ++i) sum += weights[j][i] * tile[threadIdx.y + j][threadIdx.x + i];
  }
  y[row * columns + column] = sum;
}
