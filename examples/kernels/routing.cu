// Takes tokens to their experts and back. Each of a token's `top` choices is a row.

// A stable counting sort of the choices. A block finds the rows of one expert, and each of its
// warps reads one part of `chosen`. The last block takes the choices that name no expert.
__global__ void route(const long long* chosen, int count, int top, int experts, int* ends,
                      long long* choices, int* tokens, int* rows) {
  __shared__ int earlier_in_part[32], own_in_part[32];
  const int expert = blockIdx.x, lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  const int part = (count + blockDim.x - 1) / blockDim.x * 32;
  const auto owner = [&](int i) {
    const unsigned long long choice = chosen[min(i, count - 1)];
    return i >= count ? experts + 1 : choice < experts ? static_cast<int>(choice) : experts;
  };

  int earlier = 0, own = 0;
#pragma unroll 8
  for (int i = 0; i < part; i += 32) {
    const int its_owner = owner(warp * part + i + lane);
    earlier += __popc(__ballot_sync(~0U, its_owner < expert));
    own += __popc(__ballot_sync(~0U, its_owner == expert));
  }
  if (lane == 0) earlier_in_part[warp] = earlier, own_in_part[warp] = own;
  __syncthreads();

  int next = 0;
  for (int other = 0; other < blockDim.x / 32; ++other)
    next += earlier_in_part[other] + (other < warp ? own_in_part[other] : 0);
  if (threadIdx.x == blockDim.x - 1 && expert < experts) ends[expert] = next + own;
#pragma unroll 8
  for (int i = 0; i < part; i += 32) {
    const int choice = warp * part + i + lane;
    const unsigned lanes = __ballot_sync(~0U, owner(choice) == expert);
    if (lanes >> lane & 1) {
      const int row = next + __popc(lanes << (31 - lane)) - 1;
      choices[row] = choice, tokens[row] = choice / top, rows[choice] = row;
    }
    next += __popc(lanes);
  }
}

template <int kRun, class T>
__device__ void sum_runs(const T* __restrict__ x, const int* rows, int top, size_t width, T* sum) {
  struct alignas(kRun * sizeof(T)) Run {
    T items[kRun];
  };
  for (size_t column = threadIdx.x * kRun; column < width; column += blockDim.x * kRun) {
    float sums[kRun] = {};
    Run run;
#pragma unroll 4
    for (int i = 0; i < top; ++i) {
      run = *reinterpret_cast<const Run*>(x + rows[i] * width + column);
      for (int j = 0; j < kRun; ++j) sums[j] += static_cast<float>(run.items[j]);
    }
    for (int j = 0; j < kRun; ++j) run.items[j] = static_cast<T>(sums[j]);
    *reinterpret_cast<Run*>(sum + column) = run;
  }
}

// A block adds up one token's rows, 16 bytes at a time if they are aligned for that.
template <class T>
__global__ void sum_rows(const T* x, const int* rows, int top, size_t width, T* sums) {
  rows += blockIdx.x * top;
  sums += blockIdx.x * width;
  if ((reinterpret_cast<size_t>(x) | reinterpret_cast<size_t>(sums) | width * sizeof(T)) % 16 == 0)
    sum_runs<16 / sizeof(T)>(x, rows, top, width, sums);
  else
    sum_runs<1>(x, rows, top, width, sums);
}
