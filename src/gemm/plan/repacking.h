#pragma once

#include "gemm/problem/problem.h"

// Repacking copies a matrix that a kernel cannot read as it is. This file decides on the copies,
// and gemm/repacked_copies.h makes them.
namespace kernlet::detail {

/// What a kernel demands of A and B. No kernel here reads scales.
struct LayoutDemands {
  /// Of addresses, strides and the dense axis's length, in bytes.
  int alignment = 0;
  bool k_major_only = false;
  /// Whether FP8 must become float16, which holds it exactly.
  bool widen = false;
};

struct RepackedMatrix {
  /// Its position among the problem's matrices.
  std::size_t index;
  /// The copy, with no memory yet. It is K-major, and padded along K with zeros.
  TensorArg layout;
};

using Repacking = InlineVector<RepackedMatrix, kMostMatrices>;

Repacking plan_repacking(const GemmProblem& problem, const LayoutDemands& demands);

/// The problem as its kernel sees it, with the copies in their matrices' places.
GemmProblem repacked(GemmProblem problem, const Repacking& repacking);

}  // namespace kernlet::detail
