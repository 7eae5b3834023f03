#pragma once

#include <array>

#include "kernlet/launch/argument.h"

namespace kernlet::gemm {

/// A matrix whose rows are in groups: group g has those from `ends[g - 1]` up to `ends[g]`. With
/// `gather`, row i is `matrix[gather[i]]`. Both are vectors of int32 or int64 that only the device
/// reads. Like an Argument it refers to what it was made from.
///
/// As A, group g is multiplied by matrix g of a (G, K, N) B, and the result is (rows, N). As B, the
/// groups divide K, and the result is (G, M, N).
class Grouped {
 public:
  static constexpr std::int64_t kMostGroups = 65535;

  Grouped(const Argument& matrix, const Argument& ends, const Argument& gather = nullptr);

  operator Argument() const { return Argument::tuple(items_, "Grouped"); }

 private:
  std::array<Argument, 4> items_;
};

}  // namespace kernlet::gemm
