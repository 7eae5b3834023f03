#pragma once

#include <array>
#include <functional>

#include "gemm/problem/problem.h"

namespace kernlet::detail {

/// The axes of a call's arrays that come before their matrices, broadcast as in numpy.matmul. A
/// kernel has one batch axis. So the longest run of them that every array steps through evenly
/// becomes that, and any others are a loop of launches.
class LeadingAxes {
 public:
  static constexpr int kMost = ArrayView::kMaxRank - 2;
  using Sizes = InlineVector<std::int64_t, kMost>;

  /// The axes of `array` before its last `trailing`.
  static std::span<const std::int64_t> of(const ArrayView& array, int trailing) {
    return array.shape().first(std::max(array.rank() - trailing, 0));
  }

  const Sizes& sizes() const { return sizes_; }
  /// Widens these axes to take in those. If they disagree, it gives the size that was expected.
  std::optional<std::int64_t> broadcast(std::span<const std::int64_t> sizes);
  /// Whether those broadcast to these.
  bool covers(std::span<const std::int64_t> sizes) const;

  // Each of a problem's tensors is added, in the order of its matrices, operands and outputs. Any
  // scales follow their values.

  /// `array` is null for a number.
  void add(const ArrayView* array, int trailing);
  /// For a new array, whose matrices have that many items.
  void add_contiguous(std::int64_t items);

  /// Calls `visit` for each batch, or only for the first. The problem has the first matrices.
  void for_each_batch(GemmProblem& problem, bool only_first,
                      const std::function<void(GemmProblem&)>& visit) const;

 private:
  using Strides = std::array<std::int64_t, kMost>;

  /// The axes from `begin` up to `end`, as one. `inner` is the last of them that is longer than 1.
  struct Run {
    int begin = 0, end = 0, inner = 0;
    std::int64_t size = 1;
  };
  Run longest_run() const;

  Sizes sizes_;
  /// In items. Without leading axes this stays empty.
  InlineVector<Strides, 2 * kMostMatrices + kMostOperands + 2 * kMostOutputs> strides_;
};

}  // namespace kernlet::detail
