// The parameters of the kernels that read and write 4-bit matrices.
#pragma once

#include <kernlet/gemm/abi.h>

/// 4-bit matrices, in the layout that layout.cuh describes.
struct KernletPackedMatrix {
  /// (batch, rows, bytes).
  TensorArg codes;
  /// Each matrix's bytes are `matrix_step` after the last one's.
  unsigned char* scales;
  long long matrix_step;
  /// Among a matrix's bytes: from one tile of rows to the next, and where its factor and its order
  /// are. Those are 0 if it has none.
  long long tile_step, factor_offset, order_offset;
  int columns;
  /// The columns under one scale, as a logarithm. 31 stands for all of them.
  int log_group;
};

/// Matrices of 4-bit numbers as a checkpoint stores them, in items that each hold several.
struct KernletNibbles {
  const unsigned char* data;
  /// In bytes. Along `axis`, which is the packed one, it leads from one item to the next.
  long long strides[3];
  int axis, per_item;
  /// For items of 8, which are words. The i-th number is in the nibble that the i-th nibble of
  /// `places` names, once `addend` has been added to the word.
  unsigned places, addend;
};

struct KernletStoredLayer {
  /// (batch, rows, columns) and (batch, rows, groups).
  KernletNibbles codes, zero_points;
  TensorArg scales;
  /// One float32 for each matrix, which may be the factor's inverse.
  TensorArg factor;
  int is_inverse, group;
};

/// Matrices to quantise, with one scale for each `group` columns.
struct KernletFloatLayer {
  TensorArg x;
  long long group;
};
