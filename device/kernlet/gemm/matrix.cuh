// Reads a matrix through its gather and its scales.
#pragma once

#include <kernlet/gemm/tensor.cuh>

namespace kernlet::gemm {

__device__ inline Index index_at(const KernletIndices& indices, Index place) {
  return indices.is_wide ? static_cast<const Index*>(indices.data)[place * indices.stride]
                         : static_cast<const int*>(indices.data)[place * indices.stride];
}

/// The row of the values that a row of the matrix is. It is -1 for an index that is out of range,
/// whose row reads as zeros.
__device__ inline Index source_row(const KernletMatrix& matrix, Index row) {
  if (!matrix.gather.data) return row;
  const Index source = index_at(matrix.gather, row);
  return source >= 0 && source < matrix.values.sizes[1] ? source : -1;
}

/// `place` is among the values.
__device__ inline const float* scale_address(const KernletScales& scales, const Coord& place) {
  return scales.data + place.batch * scales.strides[0] +
         (place.row >> scales.log_rows) * scales.strides[1] +
         (place.column >> scales.log_columns) * scales.strides[2];
}

__device__ inline float scale_at(const KernletScales& scales, const Coord& place) {
  return scales.data ? *scale_address(scales, place) : 1;
}

}  // namespace kernlet::gemm
