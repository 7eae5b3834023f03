// The mean of `width` values, of which each thread brings a part. Every thread gets it.
__device__ float block_mean(float part, int width) {
  __shared__ float warp_sums[32];
  for (int step = 16; step > 0; step /= 2) part += __shfl_xor_sync(~0u, part, step);
  __syncthreads();
  if (threadIdx.x % 32 == 0) warp_sums[threadIdx.x / 32] = part;
  __syncthreads();
  float sum = 0;
  for (int warp = 0; warp < blockDim.x / 32; ++warp) sum += warp_sums[warp];
  return sum / width;
}

// Normalises each row, one block to a row. The block is whole warps.
template <class T>
__global__ void layer_norm(const T* x, const T* weight, const T* bias, T* y, int width,
                           float epsilon) {
  x += blockIdx.x * width;
  y += blockIdx.x * width;
  float sum = 0, squares = 0;
  for (int i = threadIdx.x; i < width; i += blockDim.x) sum += float(x[i]);
  float mean = block_mean(sum, width);
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    squares += (float(x[i]) - mean) * (float(x[i]) - mean);
  }
  float scale = rsqrtf(block_mean(squares, width) + epsilon);
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    y[i] = T((float(x[i]) - mean) * scale * float(weight[i]) + float(bias[i]));
  }
}
