#pragma once

#include <array>
#include <memory>

#include "gemm/problem.h"
#include "gemm/site.h"

namespace kernlet::detail {

/// What a kernel demands of A and B.
struct Demands {
  /// Of addresses, strides and the dense axis's length, in bytes.
  int alignment;
  bool only_along_k;
  /// Whether FP8 must become float16, which holds it exactly.
  bool widen;
};

/// Replaces each operand that falls short with a copy that is dense along K and padded with zeros.
/// Nothing is launched until copy().
class Packer {
 public:
  Packer(Problem& problem, const Demands& demands);

  /// Gives the problem's copies their memory, which lives as long as this object, and fills it.
  void copy(const Site& site);

 private:
  Problem& problem_;
  /// A, then each B transposed.
  std::array<TensorArg, 3> originals_;
  std::array<bool, 3> needed_{};
  std::array<std::shared_ptr<void>, 3> memory_;
};

/// For a tensor that is dense along `axis`, and a power of two.
bool is_aligned(const TensorArg& tensor, int axis, int alignment);

}  // namespace kernlet::detail
