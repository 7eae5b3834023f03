// One explicit step of the heat equation, with insulated edges. `rate` must be at most 0.25.
extern "C" __global__ void diffuse(const float* u, float* next, float rate, int size) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= size || y >= size) return;
  float around = u[y * size + max(x - 1, 0)] + u[y * size + min(x + 1, size - 1)] +
                 u[max(y - 1, 0) * size + x] + u[min(y + 1, size - 1) * size + x];
  next[y * size + x] = u[y * size + x] + rate * (around - 4 * u[y * size + x]);
}

// Adds the heat that a source gives in `dt`.
extern "C" __global__ void warm(const float* u, const float* source, float* next, float dt,
                                int size) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < size && y < size) next[y * size + x] = u[y * size + x] + dt * source[y * size + x];
}
