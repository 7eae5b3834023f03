// The layout of a 4-bit matrix, which is the same for every format and every engine.
//
// Each row's codes are in runs of 32 columns, which are four words. Word c holds the columns that
// lane c of each four needs for two MMAs, with neighbouring columns 16 bits apart. So a shift and a
// mask give one register of an MMA's operand.
//
// The scales are in tiles of 128 rows. A tile has a record for each group of columns: its rows'
// scales, and then any zero points, as bytes. A factor for the whole matrix may follow the tiles.
// So may an order, which says for each stored column which of the matrix's columns it is.
//
// The plain layout is that of nvfp4_matmul's arguments. Its codes are in order, its scales are in
// CUTLASS's tiles, and their signs are ignored.
#pragma once

#include <kernlet/gemm/packed/abi.h>

#include <kernlet/gemm/epilogue/items.cuh>

namespace kernlet::gemm {

constexpr int kPackedRun = 32;
constexpr int kScaleTileRows = 128;
/// Codes and scales are padded with zeros to a multiple of this many columns.
constexpr int kPackedColumnUnit = 64;

/// The column that a run's `i`-th nibble holds.
__device__ constexpr int column_of_nibble(int i) { return i % 4 * 8 + i / 8 * 2 + i % 8 / 4; }

/// float8_e8m0fnu, for which CUDA has a type only from 12.8.
struct PowerOfTwo {
  __device__ explicit operator float() const {
    return __uint_as_float(code == 0 ? 1U << 22 : code == 255 ? ~0U : unsigned{code} << 23);
  }
  unsigned char code;
};

__device__ inline float from_e2m1(unsigned code) {
  const unsigned magnitude = code & 7;
  const float value =
      magnitude < 2 ? 0.5F * magnitude : 0.25F * ((2 + magnitude % 2) << magnitude / 2);
  return (code & 8) != 0 ? -value : value;
}

/// To nearest even, saturating.
__device__ inline unsigned to_e2m1(float value) {
  const float x = fabsf(value);
  return (value < 0 ? 8 : 0) + (x > 0.25F) + (x >= 0.75F) + (x > 1.25F) + (x >= 1.75F) +
         (x > 2.5F) + (x >= 3.5F) + (x > 5);
}

/// With scales of one byte the codes are E2M1. Otherwise they are integers, less a zero point.
template <class ScaleType, bool kWithZeroPoints, bool kInPlainLayout>
struct Packing {
  using Scale = ScaleType;
  static constexpr bool kIsFloat = sizeof(Scale) == 1;
  static constexpr bool kHasZeroPoints = kWithZeroPoints;
  static constexpr bool kIsPlain = kInPlainLayout;
  static constexpr int kUsualZeroPoint = 8;
  static constexpr int kRecordBytes = kScaleTileRows * (sizeof(Scale) + kHasZeroPoints);

  // These count bytes from the start of a tile, in which `row` is. In a record, the four rows that
  // a thread decodes are neighbours.

  __device__ static int scale_offset(int row, int group) {
    if (kIsPlain) return group / 4 * 4 * kRecordBytes + row % 32 * 16 + row / 32 * 4 + group % 4;
    return group * kRecordBytes + slot_of(row) * sizeof(Scale);
  }
  __device__ static int zero_point_offset(int row, int group) {
    return group * kRecordBytes + kScaleTileRows * sizeof(Scale) + slot_of(row);
  }

  // The column of `place` is a group.

  __device__ static Scale& scale(const KernletPackedMatrix& matrix, const Coord& place) {
    return *reinterpret_cast<Scale*>(tile_of(matrix, place) +
                                     scale_offset(place.row % kScaleTileRows, place.column));
  }
  __device__ static unsigned char& zero_point(const KernletPackedMatrix& matrix,
                                              const Coord& place) {
    return tile_of(matrix, place)[zero_point_offset(place.row % kScaleTileRows, place.column)];
  }
  __device__ static unsigned char* tile_of(const KernletPackedMatrix& matrix, const Coord& place) {
    return matrix.scales + place.batch * matrix.matrix_step +
           place.row / kScaleTileRows * matrix.tile_step;
  }

 private:
  __device__ static int slot_of(int row) { return row / 32 * 32 + row % 8 * 4 + row % 32 / 8; }
};

__device__ inline float* factor_address(const KernletPackedMatrix& matrix, Index batch) {
  return reinterpret_cast<float*>(matrix.scales + batch * matrix.matrix_step +
                                  matrix.factor_offset);
}

__device__ inline float factor_of(const KernletPackedMatrix& matrix, Index batch) {
  return matrix.factor_offset > 0 ? *factor_address(matrix, batch) : 1;
}

/// Null if the columns are stored in order.
__device__ inline const int* order_of(const KernletPackedMatrix& matrix, Index batch) {
  const unsigned char* order = matrix.scales + batch * matrix.matrix_step + matrix.order_offset;
  return matrix.order_offset > 0 ? reinterpret_cast<const int*>(order) : nullptr;
}

}  // namespace kernlet::gemm
