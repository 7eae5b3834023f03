// The inclusive prefix sums of each row, one block to a row. The block is whole warps.
__global__ void scan_rows(const int* x, int* sums, int width) {
  __shared__ int warp_totals[32];
  int lane = threadIdx.x % 32, warp = threadIdx.x / 32, carried = 0;
  for (int start = 0; start < width; start += blockDim.x) {
    int column = start + threadIdx.x;
    int sum = column < width ? x[blockIdx.x * width + column] : 0;
    for (int step = 1; step < 32; step *= 2) {
      int before = __shfl_up_sync(~0u, sum, step);
      if (lane >= step) sum += before;
    }
    if (lane == 31) warp_totals[warp] = sum;
    __syncthreads();
    for (int other = 0; other < blockDim.x / 32; ++other) {
      if (other == warp && column < width) sums[blockIdx.x * width + column] = carried + sum;
      carried += warp_totals[other];
    }
    __syncthreads();
  }
}
