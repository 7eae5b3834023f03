// The plain-C interface between src/gemm and generated code.
#pragma once

extern "C" {

enum : unsigned { kKernletGemmVersion = 2 };

/// A batch of matrices, or a number. The axes are batch, row and column. Strides count items, and
/// are 0 along an axis that is broadcast.
struct TensorArg {
  void* data;
  long long sizes[3];
  long long strides[3];
  unsigned dtype;  ///< A kernlet::DType. It is wide so that no byte is padding.
  float value;     ///< Of a number.
};

/// A vector of int32, or of int64 if `is_wide`. `data` is null if there is none.
struct KernletIndices {
  const void* data;
  long long stride;
  int size, is_wide;
};

/// Group g has the rows from `ends[g - 1]` up to `ends[g]`, of `rows` in all.
struct KernletGroups {
  KernletIndices ends;
  long long rows;
};

enum class KernletGrouping : unsigned char {
  kNone,
  /// The groups divide M. Each has a B of its own, and they share one result.
  kRows,
  /// The groups divide K, and each has a result of its own.
  kDepth,
};

/// A float32 factor for each block of a matrix. A block's sizes are given as logarithms, and 31
/// stands for the whole axis. `data` is null if there are none.
struct KernletScales {
  const float* data;
  long long strides[3];
  int log_rows, log_columns;
};

/// A or a B, as (batch, M or N, K). With `gather`, its row i is row `gather[i]` of `values`.
struct KernletMatrix {
  TensorArg values;
  KernletScales scales;
  KernletIndices gather;
};

struct KernletGemmCall {
  /// (batch, M, K) and (batch, K, N).
  TensorArg a, b;
  TensorArg out;
  const TensorArg* operands;
  int multiprocessors;
  /// The order of the tiles: strips this many clusters wide, which run along M or along N.
  int strip;
  int along_m;
  /// Above 1, each tile is cut into slices of K, whose sums go to `partials` for the fix-up kernel.
  int k_slices;
  void* partials;
  void* workspace;
  void* stream;
};

/// A launch of the library's one kernel, which takes one parameter.
struct KernletGemmLaunch {
  alignas(128) unsigned char parameter[4096];
  unsigned grid[3];
  unsigned cluster[3];
  unsigned threads;
  unsigned shared_bytes;
  int programmatic;
};

enum KernletGemmStatus : int { kKernletGemmOk, kKernletGemmCannot, kKernletGemmFailed };

/// The library links against no driver, and is given these two of its functions.
struct KernletDriver {
  void* encode_tensor_map;
  void* get_version;
};

/// A library exports one of these, as kernlet_gemm_entry, and nothing else.
struct KernletGemmEntry {
  unsigned version;
  void (*set_driver)(KernletDriver driver);
  KernletGemmStatus (*can_implement)(const KernletGemmCall* call);
  unsigned long long (*workspace_bytes)(const KernletGemmCall* call);
  KernletGemmStatus (*prepare)(const KernletGemmCall* call, KernletGemmLaunch* launch);
};
}
