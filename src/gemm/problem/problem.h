#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "base/inline_vector.h"
#include "gemm/problem/tensors.h"
#include "kernlet/gemm/epilogue.h"

// The first step of a GEMM describes its arguments as a GemmProblem. The later steps see only that.
namespace kernlet::detail {

/// A or a B. As in CUTLASS, both are held as (batch, M or N, K).
struct Matrix {
  DType dtype() const { return dtype_of(values); }
  int dense_axis() const { return k_major ? kColumn : kRow; }

  /// Along K, a 4-bit matrix counts bytes.
  TensorArg values;
  /// Otherwise it is dense along M or N.
  bool k_major;
  /// Of a block-scaled matrix, in its format's own layout.
  std::optional<TensorArg> scales{};
};

/// How an epilogue's operand varies over the output. It follows the array's rank and last axis, and
/// not the problem's sizes, so that other sizes need no other kernel.
enum class Role : std::uint8_t { Number, PerRow, PerColumn, PerItem };

struct EpilogueOperand {
  TensorArg tensor;
  Role role;
};

inline constexpr std::size_t kMostMatrices = 3;
inline constexpr std::size_t kMostOperands = gemm::Epilogue::kMostOperands;
inline constexpr std::size_t kMostOutputs = 1;

/// A call that has passed its checks.
struct GemmProblem {
  const Matrix& a() const { return matrices[0]; }
  /// The first B. Any other has its shape and dtype.
  const Matrix& b() const { return matrices[1]; }
  int weights() const { return static_cast<int>(matrices.size()) - 1; }
  const TensorArg& out() const { return outputs[0]; }

  std::int64_t batch() const { return out().sizes[kBatch]; }
  std::int64_t m() const { return out().sizes[kRow]; }
  std::int64_t n() const { return out().sizes[kColumn]; }
  std::int64_t k() const { return a().values.sizes[kColumn]; }
  /// Of an item of A or B.
  int item_bytes() const { return static_cast<int>(size_of(a().dtype())); }

  /// A, and then a B for each of the epilogue's weights.
  InlineVector<Matrix, kMostMatrices> matrices;
  InlineVector<EpilogueOperand, kMostOperands> operands;
  InlineVector<TensorArg, kMostOutputs> outputs;
  /// As Epilogue::clocks_per_item().
  double epilogue_clocks = 0;
};

/// Makes a batch that shares B one taller GEMM, where the strides allow it.
void fold_batch(GemmProblem& problem);

/// For one B: the GEMM of the transposes. It writes the same memory, with M and N exchanged.
GemmProblem transposed(GemmProblem problem);

/// The part with `count` places from `first` along one axis of the output. `first` is a multiple of
/// 128 if that axis has scales.
GemmProblem slice(GemmProblem problem, int axis, std::int64_t first, std::int64_t count);

/// Cuts the output into parts that one launch's grid and 32-bit coordinates can surely reach.
template <class Visit>
void for_each_part(const GemmProblem& problem, const Visit& visit) {
  constexpr std::int64_t kLongest[] = {65535, 1 << 26, 1 << 24};
  for (int axis = 0; axis < 3; ++axis) {
    const std::int64_t size = problem.out().sizes[axis];
    if (size <= kLongest[axis]) continue;
    for (std::int64_t first = 0; first < size; first += kLongest[axis])
      for_each_part(slice(problem, axis, first, std::min(kLongest[axis], size - first)), visit);
    return;
  }
  visit(problem);
}

}  // namespace kernlet::detail
