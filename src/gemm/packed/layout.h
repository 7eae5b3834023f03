#pragma once

#include "gemm/problem/keys.h"
#include "kernlet/gemm/packed/abi.h"

// The host's side of device/kernlet/gemm/packed/layout.cuh, which describes 4-bit matrices.
namespace kernlet::detail {

inline constexpr int kScaleTileRows = 128;
inline constexpr int kPackedColumnUnit = 64;

/// Of the columns under one stored scale. A longer group, or one that is no power of two, has its
/// scale stored several times.
int log_stored_group(const gemm::Encoding& encoding);

/// Of one tile's scales and zero points, for one group.
int record_bytes(const gemm::Encoding& encoding);

/// In bytes, for one matrix.
struct PackedLayout {
  PackedLayout(const gemm::Encoding& encoding, std::int64_t rows);

  std::int64_t row_bytes;
  /// As in KernletPackedMatrix.
  std::int64_t tile_step, factor_offset = 0, order_offset = 0;
  std::int64_t scales_bytes;
};

/// For a packed matrix. The result's rows are the stored ones, even if the matrix is transposed.
KernletPackedMatrix to_packed_matrix(const Matrix& matrix);

/// The device's Packing for it.
std::string packing_type(const GemmTypes::OfMatrix& matrix);

/// The device's type for an item, which may be E8M0.
std::string item_type(DType dtype);

}  // namespace kernlet::detail
