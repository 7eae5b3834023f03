#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "gemm/tensors.h"
#include "kernlet/gemm/gemm.h"

namespace kernlet::detail {

/// How an operand varies. It follows the array's rank and last axis, and not the problem's sizes,
/// so that other sizes need no other kernel.
enum class Role : std::uint8_t { Number, PerRow, PerColumn, PerItem };

/// A product that has passed its checks: (batch, M, K) by (batch, K, N).
struct Problem {
  std::int64_t batch() const { return out.sizes[kBatch]; }
  std::int64_t m() const { return out.sizes[kRow]; }
  std::int64_t n() const { return out.sizes[kColumn]; }
  std::int64_t k() const { return a.sizes[kColumn]; }
  std::span<TensorArg> all_operands() { return {operands, operand_count}; }

  TensorArg a, b, out;
  /// With 2, `b2` has the shape and dtype of `b`.
  int weights = 1;
  TensorArg b2;
  /// Otherwise they are dense along M and along N.
  bool a_along_k, b_along_k;
  std::size_t operand_count;
  TensorArg operands[gemm::Epilogue::kMostOperands];
  Role roles[gemm::Epilogue::kMostOperands];
};

/// Checks A, B and the operands. The output has its sizes and default dtype, and no memory.
Problem check_inputs(const gemm::Epilogue& epilogue, Arguments inputs);
/// The same, for A and B that the caller has checked.
Problem check_operands(const gemm::Epilogue& epilogue, const TensorArg& a, const TensorArg& b,
                       Arguments operands);

/// Checks the output against the problem and its inputs.
void check_output(const gemm::Epilogue& epilogue, Problem& problem, const Argument& out);
/// The same, for compiling.
void assume_output(const gemm::Epilogue& epilogue, Problem& problem, const gemm::Output& out);

gemm::Result result_of(const Problem& problem);

/// Makes a batch that shares B one taller product, where the strides allow it.
void fold_batch(Problem& problem);

/// The product of the transposes, for one B: it writes the same memory, with M and N changed round.
Problem transposed(Problem problem);

/// The part with `count` places from `first` along one axis of the output.
Problem slice(Problem problem, int axis, std::int64_t first, std::int64_t count);

/// Cuts the output into parts that one launch's grid and 32-bit coordinates can surely reach.
template <class Visit>
void for_each_part(const Problem& problem, const Visit& visit) {
  constexpr std::int64_t kLongest[] = {65535, 1 << 26, 1 << 24};
  for (int axis = 0; axis < 3; ++axis) {
    const std::int64_t size = problem.out.sizes[axis];
    if (size <= kLongest[axis]) continue;
    for (std::int64_t first = 0; first < size; first += kLongest[axis])
      for_each_part(slice(problem, axis, first, std::min(kLongest[axis], size - first)), visit);
    return;
  }
  visit(problem);
}

}  // namespace kernlet::detail
