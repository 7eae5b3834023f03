// The gradient of a gather. It has no atomics, so it gives the same bits each run.
#pragma once

#include <kernlet/gemm/runs.cuh>

namespace kernlet::gemm {

struct KeyRange {
  unsigned begin, end;
};

/// Where `key` is among the sorted `keys`. Both ends are searched together, to wait half as long.
template <class Key>
__device__ inline KeyRange equal_range(const Key* keys, unsigned count, Index key) {
  KeyRange range{0, 0};
  for (unsigned step = count > 0 ? 1U << 31 >> __clz(count) : 0; step > 0; step /= 2) {
    const KeyRange more{min(range.begin + step, count), min(range.end + step, count)};
    if (keys[more.begin - 1] < key) range.begin = more.begin;
    if (keys[more.end - 1] <= key) range.end = more.end;
  }
  return range;
}

template <class T>
__device__ __forceinline__ void add_run(Items<float, kRun>& sum, const TensorArg& from,
                                        const Coord& place) {
  const Items<float, kRun> run = read_run<T>(from, place);
#pragma unroll
  for (int i = 0; i < kRun; ++i) sum.items[i] += run[i];
}

/// Row `order[i]` of `rows` is added to row `sources[i]` of `sums`. The sources are sorted, and any
/// that are out of range are left out. Both matrices are contiguous.
template <class T, class Key>
__global__ void scatter_rows(const T* rows, const Key* sources, const Index* order, int row_count,
                             T* sums, Index sum_count, Index width) {
  const TensorArg from{const_cast<T*>(rows), {1, row_count, width}, {0, width, 1}};
  const TensorArg to{sums, {1, sum_count, width}, {0, width, 1}};
  const Index runs = (width + kRun - 1) / kRun;
  for (Index i = first_index(); i < sum_count * runs; i += index_step()) {
    const Index row = i / runs;
    const Index column = i % runs * kRun;
    const KeyRange range = equal_range(sources, row_count, row);
    Items<float, kRun> sum{};
#pragma unroll 4
    for (unsigned at = range.begin; at < range.end; ++at)
      add_run<T>(sum, from, {0, order[at], column});
    write_run<T>(to, {0, row, column}, sum);
  }
}

/// The same sums, in the same order, with no sort: row `i` is added to row `gather[i]`. Each warp
/// reads all of `gather` for each 32 runs of a sum, so this suits only few rows.
template <class T, class Key>
__global__ void scatter_few_rows(const T* rows, const Key* gather, int row_count, T* sums,
                                 Index sum_count, Index width) {
  const TensorArg from{const_cast<T*>(rows), {1, row_count, width}, {0, width, 1}};
  const TensorArg to{sums, {1, sum_count, width}, {0, width, 1}};
  const int lane = threadIdx.x % 32;
  const Index parts = (width + 32 * kRun - 1) / (32 * kRun);
  for (Index i = first_index() / 32; i < sum_count * parts; i += index_step() / 32) {
    const Index row = i / parts;
    const Index column = (i % parts * 32 + lane) * kRun;
    Items<float, kRun> sum{};
    // A lane compares 32 indices before the warp votes, so that its loads are in flight together.
    for (int first = 0; first < row_count; first += 32 * 32) {
      unsigned own = 0;
#pragma unroll
      for (int step = 0; step < 32; ++step)
        own |= unsigned{gather[min(first + 32 * step + lane, row_count - 1)] == row} << step;
      if (const int inside = (row_count - first - lane + 31) / 32; inside < 32)
        own &= (1U << inside) - 1;
      unsigned steps = own;
#pragma unroll
      for (int mask = 1; mask < 32; mask *= 2) steps |= __shfl_xor_sync(~0U, steps, mask);
      for (; steps != 0; steps &= steps - 1) {
        const int step = __ffs(steps) - 1;
        for (unsigned lanes = __ballot_sync(~0U, own >> step & 1); lanes != 0; lanes &= lanes - 1)
          add_run<T>(sum, from, {0, first + 32 * step + __ffs(lanes) - 1, column});
      }
    }
    write_run<T>(to, {0, row, column}, sum);
  }
}

}  // namespace kernlet::gemm
