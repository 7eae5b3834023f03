// y = x.T, through a tile in shared memory so that both sides are coalesced. The block is Tile
// wide.
template <class T, int Tile = 32>
__global__ void transpose(const T* x, T* y, int rows, int columns) {
  __shared__ T tile[Tile][Tile + 1];
  int left = blockIdx.x * Tile, top = blockIdx.y * Tile, i = threadIdx.x;
  for (int j = threadIdx.y; j < Tile; j += blockDim.y) {
    if (top + j < rows && left + i < columns) tile[j][i] = x[(top + j) * columns + left + i];
  }
  __syncthreads();
  for (int j = threadIdx.y; j < Tile; j += blockDim.y) {
    if (left + j < columns && top + i < rows) y[(left + j) * rows + top + i] = tile[i][j];
  }
}
