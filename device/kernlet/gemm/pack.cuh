// Copies an operand into the form that every tensor-core kernel takes.
#pragma once

#include <kernlet/gemm/matrix.cuh>
#include <kernlet/gemm/packed/layout.cuh>
#include <kernlet/gemm/runs.cuh>

namespace kernlet::gemm {

/// With `kConverts` an item goes through float32, and is multiplied by any scale. Otherwise its
/// bits are copied.
template <class From, class To, bool kConverts>
__device__ inline To packed_item(const KernletMatrix& from, const int* order, Coord place) {
  const Index rows = from.gather.data ? from.gather.size : from.values.sizes[1];
  if (place.row >= rows || place.column >= from.values.sizes[2]) return To(0.0F);
  place.row = source_row(from, place.row);
  if (order) place.column = static_cast<unsigned>(order[place.column]);
  if (place.row < 0 || place.column >= from.values.sizes[2]) return To(0.0F);
  if constexpr (kConverts) {
    return To(read<From>(from.values, place) * scale_at(from.scales, place));
  } else {
    return *address<const From>(from.values, place);
  }
}

/// `to` is best dense along its columns, and is filled with zeros past the end of `from`. A block
/// of 256 threads takes 64 by 64 items, and turns them in shared memory if it must. With `order`,
/// column k is `from`'s column `order[k]`.
template <class From, class To, bool kConverts>
__global__ void __launch_bounds__(256)
    pack_matrix(const __grid_constant__ KernletMatrix from, const int* order, TensorArg to) {
  __shared__ To tile[64][64 + 4 / sizeof(To)];
  const Index down = (to.sizes[1] + 63) / 64;
  const Index across = (to.sizes[2] + 63) / 64;
  const bool along_k = from.values.strides[2] == 1;
  const int near = threadIdx.x % 64;
  for (Index index = blockIdx.x; index < to.sizes[0] * down * across; index += gridDim.x) {
    const Coord origin{index / (down * across), index / across % down * 64, index % across * 64};
#pragma unroll
    for (int step = 0; step < 16; ++step) {
      const int far = threadIdx.x / 64 + 4 * step;
      const int row = along_k ? far : near;
      const int column = along_k ? near : far;
      tile[row][column] = packed_item<From, To, kConverts>(
          from, order, {origin.batch, origin.row + row, origin.column + column});
    }
    __syncthreads();
#pragma unroll
    for (int step = 0; step < 16; ++step) {
      const int row = threadIdx.x / 64 + 4 * step;
      const Coord place{origin.batch, origin.row + row, origin.column + near};
      if (place.row < to.sizes[1] && place.column < to.sizes[2])
        *address<To>(to, place) = tile[row][near];
    }
    __syncthreads();
  }
}

/// The same for a plain copy or gather of dense rows that start and end on multiples of 16 bytes,
/// in both. Here both have such pieces as their items. A warp takes `32 * kPerLane` of one row.
template <class Piece, int kPerLane>
__global__ void __launch_bounds__(256)
    copy_rows(const __grid_constant__ KernletMatrix from, TensorArg to) {
  const Index rows = from.gather.data ? from.gather.size : from.values.sizes[1];
  const Index parts = (to.sizes[2] + 32 * kPerLane - 1) / (32 * kPerLane);
  for (Index i = first_index() / 32; i < to.sizes[0] * to.sizes[1] * parts;
       i += index_step() / 32) {
    const auto [batch, row, part] = place_at(i, to.sizes[1], parts);
    const Index source = row < rows ? source_row(from, row) : -1;
    const Index first = part * 32 * kPerLane + threadIdx.x % 32;
    Piece pieces[kPerLane]{};
#pragma unroll
    for (int j = 0; j < kPerLane; ++j) {
      if (source >= 0 && first + 32 * j < from.values.sizes[2])
        pieces[j] = *address<const Piece>(from.values, {batch, source, first + 32 * j});
    }
#pragma unroll
    for (int j = 0; j < kPerLane; ++j) {
      if (first + 32 * j < to.sizes[2])
        *address<Piece>(to, {batch, row, first + 32 * j}) = pieces[j];
    }
  }
}

}  // namespace kernlet::gemm
