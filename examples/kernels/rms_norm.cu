#include <cuda_bf16.h>

struct alignas(16) Eight {
  __nv_bfloat16 items[8];
};

// Scales each row by its root mean square, one block of whole warps to a row. The rows must be
// whole multiples of 16 bytes, and aligned to that.
__global__ void rms_norm(const __nv_bfloat16* x, const __nv_bfloat16* weight, __nv_bfloat16* y,
                         int width, float epsilon) {
  __shared__ float warp_sums[32];
  const Eight* row = reinterpret_cast<const Eight*>(x + size_t(blockIdx.x) * width);
  float squares = 0;
  for (int i = threadIdx.x; i < width / 8; i += blockDim.x) {
    const Eight values = row[i];
    for (float value : values.items) squares += value * value;
  }
  for (int step = 16; step > 0; step /= 2) squares += __shfl_xor_sync(~0u, squares, step);
  if (threadIdx.x % 32 == 0) warp_sums[threadIdx.x / 32] = squares;
  __syncthreads();
  squares = 0;
  for (int warp = 0; warp < blockDim.x / 32; ++warp) squares += warp_sums[warp];
  const float scale = rsqrtf(squares / width + epsilon);
  for (int i = threadIdx.x; i < width / 8; i += blockDim.x) {
    Eight values = row[i];
    const Eight weights = reinterpret_cast<const Eight*>(weight)[i];
    for (int j = 0; j < 8; ++j)
      values.items[j] = float(values.items[j]) * scale * float(weights.items[j]);
    reinterpret_cast<Eight*>(y + size_t(blockIdx.x) * width)[i] = values;
  }
}
