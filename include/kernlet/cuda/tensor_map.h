#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "kernlet/base/array_view.h"

namespace kernlet {

struct TensorMapOptions {
  /// The span of the shared-memory swizzle in bytes: 0, 32, 64 or 128.
  std::int64_t swizzle = 0;
  /// The size of L2's fetches in bytes: 0, 64, 128 or 256.
  std::int64_t l2_promotion = 0;
  /// What is read outside the array: NaN, for float types, instead of zero.
  bool fill_nan = false;
  /// Take every n-th item along each axis. Empty means 1 for all.
  std::vector<std::int64_t> element_strides{};
};

/// A TMA descriptor, for a `const __grid_constant__ CUtensorMap` parameter. The array must outlive
/// the kernels that use it.
class TensorMap {
 public:
  /// `box` is the tile that one copy moves, in the array's own order of axes. In the kernel the
  /// coordinates go the other way, innermost first.
  TensorMap(const ArrayView& array, Extents box, const TensorMapOptions& options = {});

  const ArrayView& array() const { return array_; }
  std::span<const std::byte> bytes() const { return bytes_; }

 private:
  ArrayView array_;
  std::array<std::byte, 128> bytes_{};
};

}  // namespace kernlet
