// Reads and writes a few neighbouring items of a matrix of any layout, at once where it can.
#pragma once

#include <kernlet/gemm/epilogue/items.cuh>

namespace kernlet::gemm {

/// A thread moves this many neighbouring items at a time.
constexpr int kRun = 8;

template <class T>
__device__ inline bool is_whole_run(const TensorArg& tensor, const Coord& place) {
  return tensor.strides[2] == 1 && place.column + kRun <= tensor.sizes[2] &&
         reinterpret_cast<Index>(address<T>(tensor, place)) % alignof(PackedItems<T, kRun>) == 0;
}

/// With zeros past the last column.
template <class T>
__device__ __forceinline__ Items<float, kRun> read_run(const TensorArg& from, const Coord& place) {
  Items<float, kRun> run;
  if (is_whole_run<T>(from, place)) {
    const auto items = bits_as<Items<T, kRun>>(
        *reinterpret_cast<const PackedItems<T, kRun>*>(address<T>(from, place)));
#pragma unroll
    for (int i = 0; i < kRun; ++i) run.items[i] = static_cast<float>(items[i]);
  } else {
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      const Coord at{place.batch, place.row, place.column + i};
      run.items[i] = at.column < from.sizes[2] ? read<T>(from, at) : 0;
    }
  }
  return run;
}

template <class T>
__device__ __forceinline__ void write_run(const TensorArg& to, const Coord& place,
                                          const Items<float, kRun>& run) {
  if (is_whole_run<T>(to, place)) {
    *reinterpret_cast<PackedItems<T, kRun>*>(address<T>(to, place)) = pack<T>(run);
    return;
  }
#pragma unroll
  for (int i = 0; i < kRun; ++i) {
    const Coord at{place.batch, place.row, place.column + i};
    if (at.column < to.sizes[2]) *address<T>(to, at) = convert<T>(run[i]);
  }
}

__device__ inline Index first_index() { return Index{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ inline Index index_step() { return Index{gridDim.x} * blockDim.x; }

/// The `index`-th place in row-major order, in matrices of those sizes.
__device__ inline Coord place_at(Index index, Index rows, Index columns) {
  return {index / columns / rows, index / columns % rows, index % columns};
}

}  // namespace kernlet::gemm
