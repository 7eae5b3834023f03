// Adds to the counts of each byte value. Each block counts in shared memory first.
__global__ void histogram(const unsigned char* x, unsigned* counts, int n) {
  __shared__ unsigned ours[256];
  for (int bin = threadIdx.x; bin < 256; bin += blockDim.x) ours[bin] = 0;
  __syncthreads();
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
    atomicAdd(&ours[__ldg(&x[i])], 1u);
  }
  __syncthreads();
  for (int bin = threadIdx.x; bin < 256; bin += blockDim.x) atomicAdd(&counts[bin], ours[bin]);
}
