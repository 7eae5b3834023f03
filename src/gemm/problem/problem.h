#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "base/inline_vector.h"
#include "gemm/expression.h"
#include "gemm/problem/tensors.h"
#include "kernlet/gemm/encoding.h"

// The first step of a GEMM describes its arguments as a GemmProblem. The later steps see only that.
namespace kernlet::detail {

/// Kernels have 32-bit coordinates, and a tile may reach past the end.
inline constexpr std::int64_t kLongestAxis = (std::int64_t{1} << 31) - 1024;

/// Blocks of scales are 1 or 128 items long, or span a whole axis. These are logarithms.
inline constexpr int kLogBlock = 7;
inline constexpr int kLogWholeAxis = 31;

/// A factor for each block of a matrix. Those of a packed matrix are bytes.
struct Scales {
  TensorArg tensor;
  int log_rows = 0;
  int log_columns = 0;
};

inline Scales transposed(const Scales& scales) {
  return {transposed(scales.tensor), scales.log_columns, scales.log_rows};
}

/// A or a B. As in CUTLASS, both are held as (batch, M or N, K).
struct Matrix {
  DType dtype() const { return dtype_of(values); }
  int dense_axis() const { return k_major ? kColumn : kRow; }
  bool is_packed() const { return encoding.is_packed(); }
  /// Of nvfp4_matmul's arguments.
  bool is_plain_nvfp4() const { return dtype() == DType::Float4E2M1FNx2; }
  /// In items, along kRow or kColumn.
  std::int64_t size(int axis) const {
    return is_packed() && axis == dense_axis() ? encoding.columns : values.sizes[axis];
  }

  /// Along its dense axis, a packed matrix counts bytes.
  TensorArg values;
  /// Otherwise it is dense along M or N.
  bool k_major;
  std::optional<Scales> scales{};
  /// Of a Grouped. It picks A's rows, or a B's places along K.
  KernletIndices gather{};
  /// It matters only if it is packed.
  gemm::Encoding encoding{};
};

KernletMatrix to_kernel_matrix(const Matrix& matrix);

using Grouping = KernletGrouping;

/// How an epilogue's operand varies over the output. It follows the array's rank and last axis, and
/// not the problem's sizes, so that other sizes need no other kernel.
enum class Role : std::uint8_t { Number, PerRow, PerColumn, PerItem };

struct EpilogueOperand {
  TensorArg tensor;
  Role role;
};

struct GemmOutput {
  /// A reduced axis has size 1.
  TensorArg tensor;
  expr::Shape shape{};
  /// Of a quantised result.
  std::optional<TensorArg> scales{};
};

inline constexpr std::size_t kMostMatrices = 3;

/// A call that has passed its checks, or one batch of it if its leading axes make several.
struct GemmProblem {
  const Matrix& a() const { return matrices[0]; }
  /// The first B. Any other has its shape and dtype.
  const Matrix& b() const { return matrices[1]; }
  /// It is 0 once other kernels have stored the accumulators, as the first operands.
  int weights() const { return static_cast<int>(matrices.size()) - 1; }
  /// Unless the problem is compound, this is the only one, and has the accumulator's sizes.
  const TensorArg& out() const { return outputs[0].tensor; }

  std::int64_t batch() const { return sizes[kBatch]; }
  std::int64_t m() const { return sizes[kRow]; }
  std::int64_t n() const { return sizes[kColumn]; }
  std::int64_t k() const { return a().size(kColumn); }
  bool is_empty() const { return batch() == 0 || m() == 0 || n() == 0; }
  /// Of an item of A, and of any B that is not packed.
  int item_bytes() const { return static_cast<int>(size_of(a().dtype())); }
  bool is_compound() const { return !compound_feature.empty(); }
  bool is_grouped() const { return grouping != Grouping::kNone; }
  bool groups_rows() const { return grouping == Grouping::kRows; }
  /// Whether some matrix has scales.
  bool is_quantized() const;
  bool has_packed_matrix() const;
  /// That of the matrices with more than 8 bits, or else bfloat16.
  DType wide_dtype() const;
  /// A tile's columns of the accumulator must be a multiple of this, to hold whole blocks of each
  /// quantised result.
  int column_unit() const;

  /// Of the accumulator.
  std::array<std::int64_t, 3> sizes{};
  /// A, and then a B for each of the epilogue's weights.
  InlineVector<Matrix, kMostMatrices> matrices;
  InlineVector<EpilogueOperand, kMostOperands> operands;
  InlineVector<GemmOutput, kMostOutputs> outputs;
  /// With groups of rows the batch is 1, and a tensor's own batch axis is for the groups. With
  /// groups along K, the batch is the groups.
  Grouping grouping = Grouping::kNone;
  KernletGroups groups{};
  /// For each reduction, where the kernel leaves its partial results. Only a launch sets them.
  InlineVector<TensorArg, kMostReductions> partials;

  /// What the call needs that a simple epilogue lacks, such as "a reduction", or nothing.
  std::string_view compound_feature;
  /// These three are the epilogue's.
  double epilogue_clocks = 0;
  bool couples_rows = false;
  bool is_derived = false;
};

/// The tiles of that height along M. Each group of rows may end in one that is not full.
inline std::int64_t most_row_tiles(const GemmProblem& problem, std::int64_t height) {
  const std::int64_t tiles = (problem.m() + height - 1) / height;
  return problem.groups_rows() ? std::min(tiles + problem.groups.ends.size - 1, problem.m())
                               : tiles;
}

/// A times one of its weights, as a problem of its own that stores float32 sums at `sums`.
GemmProblem plain_product(const GemmProblem& problem, int weight, void* sums);

/// Makes a batch that shares B one taller GEMM, where the strides allow it.
void fold_batch(GemmProblem& problem);

/// For one B and a simple epilogue: the GEMM of the transposes. It writes the same memory, with M
/// and N exchanged.
GemmProblem transposed(GemmProblem problem);

/// The part with `count` places from `first` along one axis of the output. `first` is a multiple of
/// 128 if that axis has scales.
GemmProblem slice(GemmProblem problem, int axis, std::int64_t first, std::int64_t count);

/// Cuts the output into parts that one launch's grid and 32-bit coordinates can surely reach. The
/// engines that take a compound or grouped problem reach all of its rows and columns.
template <class Visit>
void for_each_part(const GemmProblem& problem, const Visit& visit) {
  constexpr std::int64_t kLongest[] = {65535, 1 << 26, 1 << 24};
  for (int axis = 0; axis < (problem.is_compound() || problem.is_grouped() ? 1 : 3); ++axis) {
    const std::int64_t size = problem.sizes[axis];
    if (size <= kLongest[axis]) continue;
    for (std::int64_t first = 0; first < size; first += kLongest[axis])
      for_each_part(slice(problem, axis, first, std::min(kLongest[axis], size - first)), visit);
    return;
  }
  visit(problem);
}

}  // namespace kernlet::detail
