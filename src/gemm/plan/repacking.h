#pragma once

#include "gemm/problem/problem.h"

// Repacking copies a matrix that a kernel cannot read as it is. This file decides on the copies,
// and gemm/repacked_copies.h makes them.
namespace kernlet::detail {

/// What a kernel demands of A and B. A B is always gathered.
struct LayoutDemands {
  /// Of addresses, strides and the dense axis's length, in bytes.
  int alignment = 0;
  bool k_major_only = false;
  /// Whether FP8 must become float16, which holds it exactly.
  bool widen = false;
  /// Otherwise a quantised problem's matrices all become its wide dtype.
  bool reads_scales = false;
  /// Whether each B is packed, and is read as it is. A's columns must then be in its order.
  bool decodes = false;
  /// For TMA. A group starts at any row, so the axis that it divides cannot be the dense one.
  bool needs_aligned_starts = false;
};

struct RepackedMatrix {
  /// Its position among the problem's matrices.
  std::size_t index;
  /// The copy, with no memory yet. A K-major one is padded along K with zeros. Any scales have been
  /// applied if its dtype is not the matrix's own.
  TensorArg layout;
  bool k_major = true;
  /// Whether it is an A whose columns take the order of a packed B's.
  bool follows_b = false;
};

using Repacking = InlineVector<RepackedMatrix, kMostMatrices>;

Repacking plan_repacking(const GemmProblem& problem, const LayoutDemands& demands);

/// The problem as its kernel sees it, with the copies in their matrices' places.
GemmProblem repacked(GemmProblem problem, const Repacking& repacking);

}  // namespace kernlet::detail
